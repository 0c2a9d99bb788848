package queue

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/message"
)

// Entry is a message's place in one queue. It takes 32 bytes.
type Entry struct {
	Seq uint64
	// Message is nil when only the Home has it.
	Message *message.Message
	// deadline is when it expires or, while it is delayed, when it is due.
	deadline int64
	Size     uint32 // of the body
	Attempts uint16 // deliveries that came back
	Priority uint8
	flags    uint8
}

// Home says where a message can be read back from.
type Home uint8

// The homes.
const (
	InMemory Home = iota // nowhere: the entry keeps it until it is settled
	InLog
	InScratch
)

// Reason says why a message is leaving for an exchange.
type Reason uint8

// The reasons.
const (
	Rejected Reason = iota
	Expired
	MaxLength
	DeliveryLimit
	Due // it has served its delay
)

// String is the reason as x-death gives it.
func (r Reason) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit", "due"}[r]
}

// ByReason yields the counts that are not zero, under the names that x-death gives the reasons.
func (d Deaths) ByReason() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for reason, count := range d {
			if count != 0 && !yield(Reason(reason).String(), count) {
				return
			}
		}
	}
}

// The layout of Entry.flags.
const (
	homeMask    = 0b11
	redelivered = 0b100
	reasonShift = 3
	reasonMask  = 0b111 << reasonShift
	damaged     = 1 << 6
)

// Home says where the message is stored.
func (e *Entry) Home() Home { return Home(e.flags & homeMask) }

// Redelivered reports whether the message may have been delivered before.
func (e *Entry) Redelivered() bool { return e.flags&redelivered != 0 }

// Damaged reports whether a read found the message's bytes to be bad.
func (e *Entry) Damaged() bool { return e.flags&damaged != 0 }

// found reports whether a read came upon the message, sound or not.
func (e *Entry) found() bool { return e.Message != nil || e.Damaged() }

// missed reports whether it is too late to deliver the message. At its deadline it has one chance,
// which is all that a time to live of 0 gives.
func (e *Entry) missed(now int64) bool {
	return e.deadline <= now && (e.deadline < now || e.Redelivered())
}

// Reason is set on the entries that TakeLeaving and TakeWaiting return.
func (e *Entry) Reason() Reason { return Reason(e.flags & reasonMask >> reasonShift) }

func (e *Entry) setReason(r Reason) { e.flags = e.flags&^reasonMask | uint8(r)<<reasonShift }

func bySeq(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) }

var entryPool ring.Pool[Entry]

// Entries is a run of entries.
type Entries struct {
	ring.Ring[Entry]
}

func (l *Entries) push(e Entry) { l.PushBack(&entryPool, e) }

// search returns the place of the first entry at or after seq, in a sorted run.
func (l *Entries) search(seq uint64) int {
	return sort.Search(l.Len(), func(i int) bool { return l.At(i).Seq >= seq })
}

// merge adds entries to a sorted run, at a cost that depends on how far from an end they land.
func (l *Entries) merge(added []Entry) {
	if len(added) == 0 {
		return
	}
	slices.SortFunc(added, bySeq)
	earlier, later := l.search(added[len(added)-1].Seq), l.Len()-l.search(added[0].Seq)
	if later <= earlier {
		old := l.Len() - 1
		for range added {
			l.push(Entry{})
		}
		for at := l.Len() - 1; len(added) > 0; at-- {
			if last := len(added) - 1; old >= 0 && l.At(old).Seq > added[last].Seq {
				*l.At(at), old = *l.At(old), old-1
			} else {
				*l.At(at), added = added[last], added[:last]
			}
		}
		return
	}
	old := len(added)
	for range added {
		l.PushFront(&entryPool, Entry{})
	}
	for at := 0; len(added) > 0; at++ {
		if old < l.Len() && l.At(old).Seq < added[0].Seq {
			*l.At(at), old = *l.At(old), old+1
		} else {
			*l.At(at), added = added[0], added[1:]
		}
	}
}

// remove takes out the entry at a place, which should be near the front.
func (l *Entries) remove(at int) Entry {
	for ; at > 0; at-- {
		*l.At(at), *l.At(at - 1) = *l.At(at - 1), *l.At(at)
	}
	return l.PopFront()
}

// take removes up to limit entries from the front.
func (l *Entries) take(limit int) []Entry {
	var taken []Entry
	for size := 0; l.Len() > 0 && len(taken) < limit && size < maxLoadBytes; {
		taken = append(taken, l.PopFront())
		size += int(taken[len(taken)-1].Size)
	}
	return taken
}
