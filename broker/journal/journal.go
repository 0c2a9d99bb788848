// Package journal is the contract between the broker and its log: the records
// that the leader appends, and the state that they add up to.
//
// That state is small in kind. Definitions are opaque values under string keys
// (topology, users). Lanes are sets of messages ordered by sequence number
// (one per queue and priority). Replaying records needs no clock and no routing,
// so recovery and followers run the same code.
package journal

import "errors"

// ErrClosed reports that the leadership behind a Log has ended.
var ErrClosed = errors.New("this node no longer leads")

// LaneID names a stream. A stream exists while it holds a message.
type LaneID uint64

// Ticket is a place in one leadership's appends. Tickets never fall, and the
// zero Ticket is always committed.
type Ticket uint64

// Placement puts a message in a stream. Seq is at least 1, and above that of
// every message in the stream; gaps are allowed.
type Placement struct {
	Lane LaneID
	Seq  uint64
}

// Note is what is remembered of a message that was delayed or has come back.
type Note struct {
	Due      int64  // Unix milliseconds before which it is held, or 0
	Attempts uint32 // failed deliveries so far
	Weight   uint32 // as given to Put
}

// LaneInfo sums up the messages in a stream.
type LaneInfo struct {
	ID          LaneID
	Count       int64
	Weight      int64 // the weights put, less the weights settled
	First, Last uint64
}

// Reader reads stored messages. It is safe for concurrent use.
type Reader interface {
	// Read visits the messages with from <= seq <= to in order, until visit
	// returns false. The payload is valid only during the visit.
	Read(stream LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error
}

// State is what the committed records add up to. Visitors must not call back into it.
type State interface {
	Reader
	// Definitions visits every definition, in no set order. Values are never modified.
	Metadata(visit func(key string, value []byte))
	Lanes() []LaneInfo
	// Notes visits the annotated messages of a stream in order.
	Notes(stream LaneID, visit func(seq uint64, note Note))
}

// Log is one leadership's handle on the replicated log. When it is handed out,
// its State holds everything that earlier leaders committed.
type Log interface {
	State
	Levels

	// Begin locks the gathering batch and returns it, without waiting for I/O.
	// The records added before End are committed together or not at all.
	Begin() *Batch
	// End unlocks the batch. Records that nobody waits for are committed within
	// a few milliseconds, so that a lone settlement does not occupy the disk
	// just as a publish arrives.
	End() Ticket

	// Committed is the last ticket that is synced on a majority and visible in State.
	Committed() Ticket
	// Notify starts committing t at once, and sends to wake without blocking
	// when that is done. Nothing is sent if the leadership ends first.
	Notify(t Ticket, wake chan<- struct{})
	// Wait starts committing t at once, and returns when that is done, or ErrClosed.
	Wait(t Ticket) error
	// Throttle blocks while too much is uncommitted. Publishers call it with no lock held.
	Throttle()
	// Done is closed when the leadership ends. Later records are discarded and
	// their tickets are never committed.
	Done() <-chan struct{}
}

// Scratch holds transient messages that do not fit in memory. It is local to a
// node, never synced, and empty when opened.
type Scratch interface {
	Reader
	// Apply takes Put and Settle records, which Read sees once it returns.
	// A message that could not be written stays readable from memory.
	Apply(*Batch)
}
