package stream

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/journal"
)

// Prefix starts the keys of the log's metadata that belong to streams. They came with feature level 2.
// Each value is big-endian numbers of 8 bytes:
//
//	stream/ID        the next message's number, the bytes retained, the latest arrival time, at most the oldest, and how far it is copied
//	stream/ID/NAME   a position: the number to resume from, and that of the first message given back, or 0
const Prefix = "stream/"

// summary is what the lane cannot say of a stream, least of all once retention has emptied it.
type summary struct {
	next uint64
	// bytes is the size of the messages as they are stored, with their properties.
	bytes    int64
	lastTime int64
	// copied is the offset, in another broker's stream, after the last message that came from there.
	copied int64
}

func summaryKey(id uint64) string { return Prefix + strconv.FormatUint(id, 10) }

// Owner is the id of the stream that a key under Prefix belongs to.
func Owner(key string) uint64 {
	number, _, _ := strings.Cut(key[len(Prefix):], "/")
	id, _ := strconv.ParseUint(number, 10, 64)
	return id
}

func setNumbers(log *journal.Batch, key string, numbers ...uint64) {
	value := make([]byte, 0, 40)
	for _, n := range numbers {
		value = binary.BigEndian.AppendUint64(value, n)
	}
	log.Set(key, value)
}

// number is the nth of a value, or 0 if that is too short.
func number(value []byte, n int) uint64 {
	if len(value) < 8*(n+1) {
		return 0
	}
	return binary.BigEndian.Uint64(value[8*n:])
}

// Record logs what has changed of the summary and the positions, and reports whether anything had.
func (s *Stream) Record(log *journal.Batch) bool {
	before := len(log.Data)
	if s.unrecorded {
		setNumbers(log, s.key, s.next, uint64(s.bytes), uint64(s.lastTime), uint64(s.retention.oldest), uint64(s.copied))
		s.unrecorded = false
	}
	for i, p := range s.moved {
		s.moved[i], p.moved = nil, false
		p.record(log)
	}
	s.moved = s.moved[:0]
	return len(log.Data) > before
}

// RestoreValue takes over one of the stream's keys.
func (s *Stream) RestoreValue(key string, value []byte) {
	if name, isPosition := strings.CutPrefix(key, s.key+"/"); isPosition {
		p := s.addPosition(name)
		p.stored = mark{max(number(value, 0), 1), number(value, 1)}
		p.mark = p.stored
		return
	}
	s.summary = summary{max(number(value, 0), 1), int64(number(value, 1)), int64(number(value, 2)), int64(number(value, 4))}
	s.first, s.retention.oldest = s.next, int64(number(value, 3))
}

// RestoreLane takes over the stream's messages, after its keys. Nothing is read, however many they are.
func (s *Stream) RestoreLane(lane journal.LaneInfo) {
	s.first, s.count, s.weight = lane.First, lane.Count, lane.Weight
	// A salvage may have lost the latest summary.
	s.next = max(s.next, lane.Last+1)
	if s.bytes == 0 {
		s.bytes = lane.Weight
	}
}
