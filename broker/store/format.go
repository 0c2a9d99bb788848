package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store/segment"
)

// The files of a data folder. Package segment describes their framing, and
// docs/durability.md the whole.
const (
	checkpointName = "checkpoint"
	checkpointTemp = "checkpoint.tmp"
	ballastName    = "ballast"
	syncedName     = "synced"

	logSuffix     = ".log"     // a segment that entries were appended to
	dataSuffix    = ".data"    // a segment made by compaction or from a snapshot
	spareSuffix   = ".spare"   // a dead segment that the log will write over
	scratchSuffix = ".scratch" // a segment of a Scratch
)

// The kinds of frame. The numbers are part of the format.
const (
	// In segments.
	kindEntry     segment.Kind = 1 // term (8), index (8), type (1), data
	kindHardState segment.Kind = 2 // term (8), vote (8), commit (8)
	kindNext      segment.Kind = 3 // the log goes on in this segment (4)
	kindBatch     segment.Kind = 4 // Put records outside the log

	// In checkpoints and snapshots.
	kindManifest segment.Kind = 5  // a manifest in JSON, which opens them
	kindMetadata segment.Kind = 6  // Set records
	kindLanes    segment.Kind = 7  // blocks of the index
	kindPlaces   segment.Kind = 8  // the first index (8), then per entry: position (8), term (8), size (4)
	kindSpare    segment.Kind = 9  // the metadata again, for Salvage
	kindEnd      segment.Kind = 10 // the manifest again, which closes them
)

const (
	entryPrefixSize = 17
	entryOverhead   = segment.HeadSize + entryPrefixSize
	hardStateSize   = 24
	placeSize       = 20
)

var le = binary.LittleEndian

var errMalformed = errors.New("a frame is malformed")

func segmentName(id uint32, suffix string) string { return fmt.Sprintf("%010d%s", id, suffix) }

// segmentID is the reverse of segmentName.
func segmentID(name, suffix string) (uint32, bool) {
	id, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 32)
	return uint32(id), err == nil && name == segmentName(uint32(id), suffix)
}

func entryPrefix(e *raftpb.Entry) (prefix [entryPrefixSize]byte) {
	le.PutUint64(prefix[0:], e.GetTerm())
	le.PutUint64(prefix[8:], e.GetIndex())
	prefix[16] = byte(e.GetType())
	return prefix
}

// decodeEntry returns an entry whose data is part of body.
func decodeEntry(body []byte) (*raftpb.Entry, error) {
	if len(body) < entryPrefixSize {
		return nil, errMalformed
	}
	entry := &raftpb.Entry{Term: new(le.Uint64(body)), Index: new(le.Uint64(body[8:])), Type: new(raftpb.EntryType(body[16]))}
	if len(body) > entryPrefixSize {
		entry.Data = body[entryPrefixSize:]
	}
	return entry, nil
}

// batchIn returns the records in a frame, if it has any, and their offset in its file.
func batchIn(frame segment.Frame) ([]byte, int64) {
	switch {
	case frame.Kind == kindBatch:
		return frame.Body, frame.Offset + segment.HeadSize
	case frame.Kind == kindEntry && len(frame.Body) > entryPrefixSize && frame.Body[16] == byte(raftpb.EntryNormal):
		return frame.Body[entryPrefixSize:], frame.Offset + entryOverhead
	}
	return nil, 0
}

type hardState struct {
	Term   uint64 `json:"term"`
	Vote   uint64 `json:"vote"`
	Commit uint64 `json:"commit"`
}

// updated returns h with a change from Raft, which is nil or empty if there is none.
func (h hardState) updated(change *raftpb.HardState) hardState {
	next := hardState{change.GetTerm(), change.GetVote(), change.GetCommit()}
	if next == (hardState{}) {
		return h
	}
	next.Commit = max(next.Commit, h.Commit)
	return next
}

func (h hardState) encode() (body [hardStateSize]byte) {
	le.PutUint64(body[0:], h.Term)
	le.PutUint64(body[8:], h.Vote)
	le.PutUint64(body[16:], h.Commit)
	return body
}

func decodeHardState(body []byte) (hardState, error) {
	if len(body) != hardStateSize {
		return hardState{}, errMalformed
	}
	return hardState{le.Uint64(body), le.Uint64(body[8:]), le.Uint64(body[16:])}, nil
}
