package replica

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/journal"
)

// A Raft connection carries frames one way. A frame is its kind, and then
//
//	short status: the first seven fields of a status
//	message:      size, the raftpb.Message without its entries, count, count × entry
//	entry:        term, index, type, size, data
//	status:       size, the fields of a status
//	any other:    size, that many bytes
//
// with numbers as unsigned varints. Entries stay outside the protobuf so that
// their data is neither copied to be sent nor allocated to be received.
//
// The first release knows only the first two kinds. From feature level 2 on, a
// reader skips the kinds and the fields of a status that it does not know, and
// takes missing fields for zero, so a later release may add to both.
const (
	frameShortStatus = 1
	frameMessage     = 2
	frameStatus      = 3

	shortStatusFields = 7

	maxHeaderSize = 1 << 20
	maxEntrySize  = 1<<31 - 1
)

// status is what members tell each other a few times a second, leader or not.
type status struct {
	// SteppedDown is the last term in which the sender led and ceased to.
	SteppedDown uint64
	// Recent is the sender's commit index of about a second ago.
	Recent uint64
	// RetainFrom and RetainBytes are the leader's arguments to store.Retain.
	RetainFrom, RetainBytes uint64
	DiskFree, DiskTotal     uint64
	// Damaged counts the sender's damaged segments.
	Damaged uint64
	// Stalled is 1 while the sender's disk keeps it waiting.
	Stalled uint64
	// Successor is the member that the leader asks to prepare for its handover with the number Handover.
	Successor, Handover uint64
	// PreparedTerm and Prepared name the last handover for which the sender has prepared.
	PreparedTerm, Prepared uint64
	// LiveBytes is the size of the sender's data that is still needed.
	LiveBytes uint64
	// Unheard is 1 while the sender does not hear the receiver.
	Unheard uint64
}

// fields has the order in which they are sent. New ones go at the end.
func (s *status) fields() []*uint64 {
	return []*uint64{
		&s.SteppedDown, &s.Recent, &s.RetainFrom, &s.RetainBytes, &s.DiskFree, &s.DiskTotal, &s.Damaged,
		&s.Stalled, &s.Successor, &s.Handover, &s.PreparedTerm, &s.Prepared, &s.LiveBytes, &s.Unheard,
	}
}

func appendFields(data []byte, fields []*uint64) []byte {
	for _, field := range fields {
		data = binary.AppendUvarint(data, *field)
	}
	return data
}

// frame holds a message or, if that is nil, a status.
type frame struct {
	message *raftpb.Message
	status  status
}

// size is about the memory that the frame holds.
func (f frame) size() int { return 256 + dataSize(f.message.GetEntries()) }

// writeFrame writes for a reader that supports that level. It leaves errors in w, for Flush to report.
func writeFrame(w *bufio.Writer, f frame, supports journal.Level) {
	number := func(n uint64) { _, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), n)) }
	bytes := func(data []byte) {
		number(uint64(len(data)))
		_, _ = w.Write(data)
	}
	switch {
	case f.message != nil:
	case supports >= journal.Level2:
		number(frameStatus)
		bytes(appendFields(nil, f.status.fields()))
		return
	default:
		number(frameShortStatus)
		_, _ = w.Write(appendFields(nil, f.status.fields()[:shortStatusFields]))
		return
	}
	entries := f.message.Entries
	f.message.Entries = nil
	header, _ := proto.Marshal(f.message) // It has no field that can fail.
	f.message.Entries = entries
	number(frameMessage)
	bytes(header)
	number(uint64(len(entries)))
	for _, entry := range entries {
		number(entry.GetTerm())
		number(entry.GetIndex())
		number(uint64(entry.GetType()))
		bytes(entry.Data)
	}
}

// frameReader keeps its first error, and reads nothing after it.
type frameReader struct {
	*bufio.Reader
	err error
}

func (r *frameReader) number() (n uint64) {
	if r.err == nil {
		n, r.err = binary.ReadUvarint(r)
	}
	return n
}

func (r *frameReader) bytes(limit uint64) []byte {
	size := r.number()
	if r.err == nil && size > limit {
		r.err = fmt.Errorf("a field of %d bytes is over the limit of %d", size, limit)
	}
	if r.err != nil || size == 0 {
		return nil
	}
	data := buffers.Take(int(size))[:size]
	_, r.err = io.ReadFull(r, data)
	return data
}

// frame returns the next frame of a kind that it knows.
func (r *frameReader) frame() (frame, error) {
	for r.err == nil {
		var f frame
		switch r.number() {
		case frameShortStatus:
			f.status = r.shortStatus()
		case frameMessage:
			f.message = r.message()
		case frameStatus:
			f.status = r.status()
		default:
			buffers.Recycle(r.bytes(maxHeaderSize))
			continue
		}
		return f, r.err
	}
	return frame{}, r.err
}

func (r *frameReader) shortStatus() (s status) {
	for _, field := range s.fields()[:shortStatusFields] {
		*field = r.number()
	}
	return s
}

func (r *frameReader) status() (s status) {
	data := r.bytes(maxHeaderSize)
	defer buffers.Recycle(data)
	for _, field := range s.fields() {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			break
		}
		*field, data = value, data[size:]
	}
	return s
}

func (r *frameReader) message() *raftpb.Message {
	message := new(raftpb.Message)
	if header := r.bytes(maxHeaderSize); r.err == nil {
		r.err = proto.Unmarshal(header, message)
		buffers.Recycle(header)
	}
	for count := r.number(); count > 0 && r.err == nil; count-- {
		message.Entries = append(message.Entries, &raftpb.Entry{
			Term: new(r.number()), Index: new(r.number()), Type: new(raftpb.EntryType(r.number())), Data: r.bytes(maxEntrySize),
		})
	}
	return message
}
