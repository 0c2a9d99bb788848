package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// Claim is a delivery of an earlier leader that its consumer still holds.
type Claim struct {
	// Entry needs its Seq, Priority, Size and Home. Once the claim is granted it can be settled.
	Entry   Entry
	Granted bool

	stored bool
	note   journal.Note
}

// Flags are what an entry knows beside its exported fields, for sending it to another member.
func (e *Entry) Flags() uint8 { return e.flags }

// SetFlags is the reverse of Flags.
func (e *Entry) SetFlags(flags uint8) { e.flags = flags }

// FindClaims sorts the claims on a queue, and looks them up in the index. It reads no message.
// Of two claims on one message, only the earlier in the list is found.
func FindClaims(from Sources, id uint64, claims []*Claim) error {
	slices.SortStableFunc(claims, func(a, b *Claim) int { return byPlace(a.Entry, b.Entry) })
	for _, home := range [...]Home{InLog, InScratch} {
		rest := slices.DeleteFunc(slices.Clone(claims), func(c *Claim) bool { return c.home() != home })
		for len(rest) > 0 {
			n := 1
			for n < len(rest) && rest[n].Entry.Priority == rest[0].Entry.Priority && rest[n].Entry.Seq-rest[n-1].Entry.Seq <= maxGap {
				n++
			}
			if err := findRun(from.of(home), Lane(id, rest[0].Entry.Priority), rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
	}
	return nil
}

// home is where the new leader would have the message.
func (c *Claim) home() Home {
	if c.Entry.Home() == InLog {
		return InLog
	}
	return InScratch
}

func findRun(source journal.Reader, lane journal.LaneID, run []*Claim) error {
	return source.Select(lane, run[0].Entry.Seq, run[len(run)-1].Entry.Seq, func(seq uint64, _ int, note journal.Note) journal.Choice {
		for run[0].Entry.Seq < seq {
			run = run[1:]
		}
		if c := run[0]; c.Entry.Seq == seq {
			c.stored, c.note = true, note
		}
		return journal.Skip
	}, func(uint64, []byte) bool { return true })
}

// Reclaim hands out again the messages that FindClaims found. It follows Restore, and comes before
// the first Advance. The step's records must be committed before that too.
func (q *Queue) Reclaim(s *Step, claims []*Claim) {
	for _, c := range claims {
		if !c.stored {
			continue
		}
		e := &c.Entry
		*e = Entry{Seq: e.Seq, Size: e.Size, Priority: e.Priority, flags: uint8(c.home()) | redelivered}
		e.setAttempts(c.note.Attempts)
		t := &q.lane(e.Priority).tail
		if c.note.Due > 0 {
			q.reclaimRetry(s, e)
		} else {
			q.ready--
			q.readyBytes -= int64(e.Size)
			t.subtract(e)
		}
		if t.count == 0 {
			t.reset()
		} else {
			t.skip(span{e.Seq, e.Seq})
		}
		q.unacked++
		q.unackedBytes += int64(e.Size)
		c.Granted = true
		if q.groups != nil {
			q.groups.beginCensus().add(*e)
		}
	}
}

// reclaimRetry takes a message that had served its delay, although its note still says that it is delayed.
func (q *Queue) reclaimRetry(s *Step, e *Entry) {
	list := q.delayed.list(Lane(q.id, e.Priority), e.Home())
	list.far--
	list.farBytes -= int64(e.Size)
	if list.far == 0 {
		list.boundary = never
	}
	q.delayed.count--
	q.delayed.bytes -= int64(e.Size)
	q.annotate(s, e, 0)
}

// Inherit counts deliveries of an earlier leader against the consumer's prefetch. It comes before AddConsumer.
// One whose claim was not granted is settled with the zero Entry.
func (c *Consumer) Inherit(deliveries int) { c.unacked = deliveries }

// SuspectLast marks the message that Enqueue has just taken as redelivered, since a leader that was lost
// may have had it too. If it has no entry, those before it in the tail are marked with it.
func (q *Queue) SuspectLast() {
	if q.groups != nil {
		q.suspectLast()
	}
	for _, l := range q.lanes {
		if last := l.head.Len() - 1; last >= 0 && l.head.At(last).Seq == q.lastSeq {
			l.head.At(last).flags |= redelivered
		} else if l.tail.count > 0 && l.tail.last == q.lastSeq {
			l.horizon.inherited = max(l.horizon.inherited, q.lastSeq)
		}
	}
	for _, c := range q.consumers.served {
		if e := c.pending.At(c.pending.Len() - 1); e.Seq == q.lastSeq {
			e.flags |= redelivered
		}
	}
}

// ReclaimIDs notes the ids that granted claims hold, so that each is freed when its message leaves.
// It reads their messages if the queue has such ids, and so must come while nothing else waits for the queue.
func (q *Queue) ReclaimIDs(from Sources, claims []*Claim) error {
	for len(claims) > 0 && q.hasHeldIDs() {
		load := &Load{id: q.id, ids: q.beginLoadLookup()}
		for size := 0; len(claims) > 0 && size < maxLoadBytes; claims = claims[1:] {
			if c := claims[0]; c.Granted {
				load.Entries = append(load.Entries, c.Entry)
				size += int(c.Entry.Size) + entryCost
			}
		}
		if len(load.Entries) == 0 {
			break
		}
		_, err := load.Read(from)
		for i := range load.Entries {
			if e := &load.Entries[i]; e.Message != nil && err == nil {
				q.adoptID(load, e)
			}
		}
		load.Discard()
		if err != nil {
			return err
		}
	}
	return nil
}
