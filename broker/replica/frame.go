package replica

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// A Raft connection carries frames one way. A frame is a kind byte, and then
//
//	status:   the fields of a status
//	message: size, the raftpb.Message without its entries, count, count × entry
//	entry:   term, index, type, size, data
//
// with numbers as unsigned varints. Entries stay outside the protobuf so that
// their data is neither copied to be sent nor allocated to be received.
const (
	frameStatus  = 1
	frameMessage = 2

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
}

func (p *status) fields() []*uint64 {
	return []*uint64{&p.SteppedDown, &p.Recent, &p.RetainFrom, &p.RetainBytes, &p.DiskFree, &p.DiskTotal, &p.Damaged}
}

// frame holds a message or, if that is nil, a status.
type frame struct {
	message *raftpb.Message
	status  status
}

// size is about the memory that the frame holds.
func (f frame) size() int { return 256 + dataSize(f.message.GetEntries()) }

// writeFrame leaves errors in w, for Flush to report.
func writeFrame(w *bufio.Writer, f frame) {
	number := func(n uint64) { _, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), n)) }
	bytes := func(data []byte) {
		number(uint64(len(data)))
		_, _ = w.Write(data)
	}
	if f.message == nil {
		number(frameStatus)
		for _, field := range f.status.fields() {
			number(*field)
		}
		return
	}
	entries := f.message.Entries
	f.message.Entries = nil
	header, _ := proto.Marshal(f.message) // it has no field that can fail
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
	data := takeBuffer(int(size))[:size]
	_, r.err = io.ReadFull(r, data)
	return data
}

func (r *frameReader) frame() (f frame, err error) {
	switch kind := r.number(); {
	case r.err != nil:
	case kind == frameStatus:
		for _, field := range f.status.fields() {
			*field = r.number()
		}
	case kind == frameMessage:
		f.message = r.message()
	default:
		r.err = fmt.Errorf("unknown kind of frame %d", kind)
	}
	return f, r.err
}

func (r *frameReader) message() *raftpb.Message {
	message := new(raftpb.Message)
	if header := r.bytes(maxHeaderSize); r.err == nil {
		r.err = proto.Unmarshal(header, message)
		recycleBuffer(header)
	}
	for count := r.number(); count > 0 && r.err == nil; count-- {
		message.Entries = append(message.Entries, &raftpb.Entry{
			Term: new(r.number()), Index: new(r.number()), Type: new(raftpb.EntryType(r.number())), Data: r.bytes(maxEntrySize),
		})
	}
	return message
}
