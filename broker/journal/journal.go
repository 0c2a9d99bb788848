// Package journal is the contract between the broker and its log: the records
// that the leader appends, and the state that they add up to.
//
// That state is small in kind. Metadata is opaque values under string keys
// (topology, users). Lanes are sets of messages ordered by sequence number
// (one per queue and priority). Replaying records needs no clock and no routing,
// so recovery and followers run the same code.
package journal

import "errors"

// ErrClosed reports that the leadership behind a Log has ended.
var ErrClosed = errors.New("this node no longer leads")

// LaneID names a lane. A lane exists while it holds a message.
type LaneID uint64

// Ticket is a place in one leadership's appends. Tickets never fall, and the
// zero Ticket is always committed.
type Ticket uint64

// Progress says how far storage has come with the records that it was given.
type Progress struct {
	// Given covers them all, and Visible those that reads see.
	Given, Visible Ticket
}

// Placement puts a message in a lane. Seq is at least 1, and above that of
// every message in the lane; gaps are allowed.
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

// LaneInfo sums up the messages in a lane.
type LaneInfo struct {
	ID          LaneID
	Count       int64
	Weight      int64 // the weights put, less the weights settled
	First, Last uint64
	// Delayed counts the messages whose note has a Due, and DelayedWeight sums those notes' weights.
	Delayed, DelayedWeight int64
}

// Choice is what the caller of Select wants done with a message.
type Choice uint8

// The choices.
const (
	Take Choice = iota // read it and visit it
	Skip               // go on to the next without reading it
	Stop               // read neither it nor any later one
)

// Chooser is asked about a message, given the size of its payload and its note, which is zero if it has none.
type Chooser func(seq uint64, size int, note Note) Choice

// Reader reads stored messages. It is safe for concurrent use. It waits for the
// disk, so it must be called with no lock that others need.
type Reader interface {
	// Read visits the messages with from <= seq <= to in order, until visit
	// returns false. The payload is valid only during the visit. It is nil if,
	// and only if, the message's bytes are damaged on this node's disk.
	Read(lane LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error
	// Select is Read, but asks choose about each message before its payload is
	// fetched. Neighbours are fetched together, so choose runs ahead of visit: a
	// caller with a budget should spend it in choose.
	Select(lane LaneID, from, to uint64, choose Chooser, visit func(seq uint64, payload []byte) bool) error
}

// LaneUsage is what a lane's messages take on disk, with their overhead. Both
// figures are zero for a lane that is empty.
//
// A payload that several lanes were given is stored once. So a group of lanes
// takes at least the sum of their Bytes, and at least the largest Unshared.
type LaneUsage struct {
	ID       LaneID
	Bytes    int64 // with each payload divided among the lanes that were given it
	Unshared int64 // with each payload counted in full
}

// Metered is storage whose use can be followed.
type Metered interface {
	// Meter starts to follow how much each lane stores. It ends any earlier Meter.
	Meter() Meter
}

// Meter follows how much each lane stores. It does no I/O.
type Meter interface {
	// Changes visits every lane at the first call, and after that the lanes that
	// have changed since the last. No lock is held during a visit.
	Changes(visit func(LaneUsage))
	// Close stops the bookkeeping.
	Close()
}

// State is what the committed records add up to. Visitors must not call back into it.
type State interface {
	Source
	// Metadata visits every key but those of ids, in no set order. Values are never modified.
	Metadata(visit func(key string, value []byte))
	Lanes() []LaneInfo
	// IDSets sums up the deduplication ids. Like Lanes, it does no I/O.
	IDSets() []IDSetInfo
}

// Log is one leadership's handle on the replicated log. When it is handed out,
// its State holds everything that earlier leaders committed.
type Log interface {
	State
	Metered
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
	Source
	Metered
	// Apply takes a copy of some records, which every read but FindIDs sees once it
	// returns. It never waits for the disk. A message that could not be written
	// stays readable from memory.
	Apply(*Batch)
	// Progress says which records FindIDs sees. It does not wait for the others,
	// so that publishers go on while their last ids are being stored.
	Progress() Progress
	// Buffered is how many bytes are in memory because the disk has refused them.
	// It costs one atomic load.
	Buffered() int64
	// Throttle blocks while much waits to be written, until done or the Scratch is
	// closed. It is called with no lock held.
	Throttle(done <-chan struct{})
}
