package stream

import (
	"bytes"
	"math"
	"slices"
	"sort"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// store is what the committed records of one stream add up to.
type store struct {
	messages []storedMessage
	values   map[string][]byte
	// reads counts the payloads that were read.
	reads int
}

type storedMessage struct {
	seq     uint64
	payload []byte
}

func (s *store) apply(records []byte) {
	var d journal.Decoder
	for d.Reset(records); d.Next(); {
		switch d.Kind {
		case journal.KindPut:
			s.messages = append(s.messages, storedMessage{d.Placements[0].Seq, bytes.Clone(d.Value)})
		case journal.KindSettle:
			s.messages = slices.DeleteFunc(s.messages, func(m storedMessage) bool { return m.seq >= d.From && m.seq <= d.To })
		case journal.KindDrop:
			s.messages = nil
		case journal.KindSet:
			s.values[string(d.Key)] = bytes.Clone(d.Value)
		case journal.KindUnset:
			delete(s.values, string(d.Key))
		}
	}
}

func (s *store) Read(lane journal.LaneID, from, to uint64, visit func(uint64, []byte) bool) error {
	return s.Select(lane, from, to, func(uint64, int, journal.Note) journal.Choice { return journal.Take }, visit)
}

func (s *store) Select(_ journal.LaneID, from, to uint64, choose journal.Chooser, visit func(uint64, []byte) bool) error {
	for _, m := range s.messages[sort.Search(len(s.messages), func(i int) bool { return s.messages[i].seq >= from }):] {
		if m.seq > to {
			break
		}
		switch choose(m.seq, len(m.payload), journal.Note{}) {
		case journal.Stop:
			return nil
		case journal.Take:
			s.reads++
			if !visit(m.seq, m.payload) {
				return nil
			}
		case journal.Skip:
		}
	}
	return nil
}

// rig does for a stream what package core does.
type rig struct {
	t      *testing.T
	stream *Stream
	store  *store
	// log holds the records that are not committed yet.
	log journal.Batch
	now int64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, store: &store{values: map[string][]byte{}}, now: 1_700_000_000_000}
	r.restore()
	return r
}

// restore replaces the stream with one that has only what is committed.
func (r *rig) restore() {
	r.stream = New(1)
	r.stream.Allowance = math.MaxInt32
	for key, value := range r.store.values {
		r.stream.RestoreValue(key, value)
	}
	if all := r.store.messages; len(all) > 0 {
		r.stream.RestoreLane(journal.LaneInfo{ID: Lane(1), Count: int64(len(all)), First: all[0].seq, Last: all[len(all)-1].seq})
	}
}

// append returns the message's size as it is stored.
func (r *rig) append(properties wire.Properties, body string) int {
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "s"), Properties: properties}, []byte(body))
	defer m.Release()
	m.SetTime(r.now)
	r.log.Put(m.Payload(), uint32(len(body)), r.stream.Append(m))
	return len(m.Payload())
}

func (r *rig) advance() bool {
	defer r.stream.Record(&r.log)
	return r.stream.Advance()
}

func (r *rig) commit() {
	r.stream.Record(&r.log)
	r.store.apply(r.log.Data)
	r.log.Data = r.log.Data[:0]
}

func (r *rig) tryLoad(l *Load) error {
	defer l.Discard()
	if found, _ := l.Read(r.store, false); !found {
		r.commit()
		_, _ = l.Read(r.store, true)
	}
	return r.stream.Loaded(l)
}

func (r *rig) finishLoad(l *Load) {
	if err := r.tryLoad(l); err != nil {
		r.t.Fatal(err)
	}
}

// catchUp serves the readers until none wants anything read.
func (r *rig) catchUp() {
	r.advance()
	for l := r.stream.NextLoad(); l != nil; l = r.stream.NextLoad() {
		r.finishLoad(l)
		r.advance()
	}
}

func hasName(p control.Position, name string) bool { return p.Name == name }
