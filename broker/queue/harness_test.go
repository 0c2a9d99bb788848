package queue

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// shelf is a journal.State in maps.
type shelf struct {
	messages    map[journal.Placement]*shelved
	weights     map[journal.LaneID]int64
	definitions map[string][]byte
}

type shelved struct {
	payload []byte
	note    *journal.Note
}

func newShelf() *shelf {
	return &shelf{map[journal.Placement]*shelved{}, map[journal.LaneID]int64{}, map[string][]byte{}}
}

func (s *shelf) apply(batch *journal.Batch) error {
	var d journal.Decoder
	for d.Reset(batch.Data); d.Next(); {
		switch d.Kind {
		case journal.KindPut:
			s.messages[d.Placements[0]] = &shelved{payload: slices.Clone(d.Value)}
			s.weights[d.Placements[0].Lane] += d.Weight
		case journal.KindSettle, journal.KindDrop:
			maps.DeleteFunc(s.messages, func(p journal.Placement, _ *shelved) bool {
				return p.Lane == d.Lane && (d.Kind == journal.KindDrop || d.From <= p.Seq && p.Seq <= d.To)
			})
			s.weights[d.Lane] -= d.Weight
		case journal.KindAnnotate:
			s.messages[journal.Placement{Lane: d.Lane, Seq: d.From}].note = new(d.Note)
		case journal.KindSet:
			s.definitions[string(d.Key)] = slices.Clone(d.Value)
		case journal.KindUnset:
			delete(s.definitions, string(d.Key))
		}
	}
	batch.Data = batch.Data[:0]
	return d.Err()
}

func (s *shelf) seqs(stream journal.LaneID) []uint64 {
	var seqs []uint64
	for p := range s.messages {
		if p.Lane == stream {
			seqs = append(seqs, p.Seq)
		}
	}
	slices.Sort(seqs)
	return seqs
}

func (s *shelf) Read(stream journal.LaneID, from, to uint64, visit func(uint64, []byte) bool) error {
	for _, seq := range s.seqs(stream) {
		if from <= seq && seq <= to && !visit(seq, s.messages[journal.Placement{Lane: stream, Seq: seq}].payload) {
			break
		}
	}
	return nil
}

func (s *shelf) Select(lane journal.LaneID, from, to uint64, choose func(uint64, int) journal.Choice, visit func(uint64, []byte) bool) error {
	return s.Read(lane, from, to, func(seq uint64, payload []byte) bool {
		choice := choose(seq, len(payload))
		return choice == journal.Skip || choice == journal.Take && visit(seq, payload)
	})
}

func (s *shelf) Metadata(visit func(string, []byte)) {
	for key, value := range s.definitions {
		visit(key, value)
	}
}

func (s *shelf) Lanes() (streams []journal.LaneInfo) {
	for id, weight := range s.weights {
		if seqs := s.seqs(id); len(seqs) > 0 {
			streams = append(streams, journal.LaneInfo{ID: id, Count: int64(len(seqs)), Weight: weight, First: seqs[0], Last: seqs[len(seqs)-1]})
		}
	}
	return streams
}

func (s *shelf) Notes(stream journal.LaneID, visit func(uint64, journal.Note)) {
	for _, seq := range s.seqs(stream) {
		if note := s.messages[journal.Placement{Lane: stream, Seq: seq}].note; note != nil {
			visit(seq, *note)
		}
	}
}

// harness does for a queue what the broker does, with no concurrency.
type harness struct {
	t            *testing.T
	q            *Queue
	step         Step
	log, scratch *shelf
	// dead lists the ids that left for an exchange, with their reasons.
	dead []death
}

type death struct {
	id     int
	reason Reason
}

func newHarness(t *testing.T, settings Settings, allowance int64) *harness {
	h := &harness{t: t, q: New(1, true, settings), step: Step{Now: 1000, Level: journal.MaxLevel}, log: newShelf(), scratch: newShelf()}
	h.q.Allowance = allowance
	return h
}

func settingsOf(t *testing.T, arguments wire.Table) Settings {
	t.Helper()
	settings, err := ParseSettings(arguments)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// letter is a message as the tests see it. Its id is in its body.
type letter struct {
	id, size   int
	priority   uint8
	persistent bool
	ttl        int64 // 0 is none
}

func (l letter) message(now int64) *message.Message {
	properties := wire.NoProperties.With(wire.Priority, []byte{l.priority}).With(wire.MessageID, []byte(strconv.Itoa(l.id)))
	if l.persistent {
		properties = properties.With(wire.DeliveryMode, []byte{wire.Persistent})
	}
	if l.ttl > 0 {
		properties = properties.With(wire.Expiration, []byte(strconv.FormatInt(l.ttl, 10)))
	}
	body := make([]byte, max(l.size, 4))
	binary.BigEndian.PutUint32(body, uint32(l.id))
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "q"), Properties: properties}, body)
	m.SetTime(now)
	return m
}

func idOf(m *message.Message) int { return int(binary.BigEndian.Uint32(m.Body())) }

// publish reports whether the queue took the letter.
func (h *harness) publish(l letter) bool {
	m := l.message(h.step.Now)
	defer m.Release()
	if h.q.Duplicate(&h.step, m) {
		return false
	}
	accepted := h.q.Accepts(&h.step, 1, int64(len(m.Body())))
	if accepted {
		h.put(m, h.q.Enqueue(&h.step, m))
		h.q.Remember(&h.step, m)
	} else {
		h.put(m, h.q.Refuse(&h.step, m))
	}
	h.settle()
	return accepted
}

func (h *harness) put(m *message.Message, at journal.Placement) {
	if at.Seq != 0 {
		var batch journal.Batch
		batch.Put(m.Payload(), uint32(len(m.Body())), at)
		h.must(h.log.apply(&batch))
	}
}

// settle runs the queue until it wants nothing more.
func (h *harness) settle() {
	sources := Sources{h.log, h.scratch}
	for range 10_000 {
		h.q.Advance(&h.step)
		h.q.ExtendHorizons(&h.step)
		log, scratch := h.step.Records()
		h.must(h.log.apply(log))
		h.must(h.scratch.apply(scratch))
		h.q.Flush()
		if leaving := h.q.TakeLeaving(3); len(leaving) > 0 {
			read := slices.Clone(leaving)
			h.must(Fetch(sources, 1, read))
			for i, e := range leaving {
				h.dead = append(h.dead, death{idOf(read[i].Message), e.Reason()})
				h.q.Forwarded(&h.step, e)
			}
			continue
		}
		load := h.q.NextLoad(false)
		if load == nil {
			return
		}
		_, err := load.Read(sources)
		h.must(err)
		h.must(h.q.Loaded(load))
	}
	h.t.Fatal("the queue never stops asking for work")
}

// restart builds the queue anew from the log.
func (h *harness) restart() {
	old := h.q
	h.q, h.scratch = New(1, true, old.settings), newShelf()
	h.q.Allowance = old.Allowance
	h.q.Restore(h.log, h.log.Lanes())
	h.q.RestoreHorizons(h.log.definitions[HorizonPrefix+"1"])
	h.log.Metadata(func(key string, value []byte) {
		if strings.HasPrefix(key, HorizonPrefix) {
			return
		}
		sighting, err := ParseSighting(key, value)
		h.must(err)
		h.q.Recall(sighting)
	})
	h.settle()
}

// taker is a consumer that keeps what it is given.
type taker struct {
	Consumer
	full bool
	got  []taken
}

type taken struct {
	id          int
	redelivered bool
	entry       Entry
}

func (h *harness) consume(c Consumer) *taker {
	k := &taker{Consumer: c}
	k.Outlet = k
	h.q.AddConsumer(&k.Consumer)
	h.settle()
	return k
}

func (k *taker) Reserve(int) bool { return !k.full }

func (k *taker) Deliver(entries *Entries) {
	for i := range entries.Len() {
		e := entries.At(i)
		k.got = append(k.got, taken{idOf(e.Message), e.Redelivered(), e.Out()})
	}
}

func (k *taker) ids() (ids []int) {
	for _, t := range k.got {
		ids = append(ids, t.id)
	}
	return ids
}

// answer settles the ith message that a taker holds.
func (h *harness) answer(k *taker, i int, outcome Outcome) {
	settlement := Settlement{k.got[i].entry, &k.Consumer, outcome}
	k.got = slices.Delete(k.got, i, i+1)
	h.q.Settle(&h.step, []Settlement{settlement})
	h.settle()
}
