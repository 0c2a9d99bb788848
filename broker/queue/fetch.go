package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// Sources are where stored messages are read from.
type Sources struct {
	Log, Scratch journal.Source
}

func (s Sources) of(home Home) journal.Source {
	if home == InScratch {
		return s.Scratch
	}
	return s.Log
}

// maxGap is the gap between numbers beyond which a second look at the index costs less than walking it.
const maxGap = 64

// Fetch fills in the messages that a queue's entries lack, reading neighbours together.
// An entry whose message is not stored is left as it is.
func Fetch(from Sources, id uint64, entries []Entry) error {
	for len(entries) > 0 {
		first, n := &entries[0], 1
		if first.Message != nil {
			entries = entries[1:]
			continue
		}
		for ; n < len(entries); n++ {
			e := &entries[n]
			if e.Message != nil || e.Home() != first.Home() || e.Priority != first.Priority || e.Seq-entries[n-1].Seq > maxGap {
				break
			}
		}
		if err := fetchRun(from.of(first.Home()), Lane(id, first.Priority), entries[:n]); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

// fetchRun is Fetch for entries of one lane, in order.
func fetchRun(source journal.Reader, lane journal.LaneID, run []Entry) error {
	toChoose, toFill := run, run
	return source.Select(lane, run[0].Seq, run[len(run)-1].Seq, func(seq uint64, _ int, _ journal.Note) journal.Choice {
		for toChoose[0].Seq < seq {
			toChoose = toChoose[1:]
		}
		if toChoose[0].Seq != seq {
			return journal.Skip
		}
		return journal.Take
	}, func(seq uint64, payload []byte) bool {
		for toFill[0].Seq < seq {
			toFill = toFill[1:]
		}
		toFill[0].decode(payload)
		return true
	})
}

// decode gives an entry the message that was read for it, or marks it as damaged.
func (e *Entry) decode(payload []byte) {
	var err error
	e.Message, err = message.Decode(payload)
	if err != nil {
		e.flags |= damaged
	}
}

// Release drops the messages that Fetch, Peek or a Load put in entries.
func Release(entries []Entry) {
	for i := range entries {
		if m := entries[i].Message; m != nil {
			m.Release()
		}
	}
}

// SetAside keeps a leaving message whose bytes are damaged. It stays in storage,
// since another member may have a sound copy, and only a purge removes it.
func (q *Queue) SetAside(e Entry) {
	q.stopMoving(&e)
	if q.groups != nil {
		q.letGroupGoOn(&e)
	}
	q.trouble().damaged = append(q.damaged(), e)
}
