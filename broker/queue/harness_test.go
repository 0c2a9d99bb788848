package queue

import (
	"encoding/binary"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// harness does for a queue what the broker does, with no concurrency.
type harness struct {
	t            *testing.T
	q            *Queue
	step         Step
	log, scratch *storage
	// uncommitted has the log's records for each ticket after committed. They wait there while holdLog is set.
	uncommitted []journal.Batch
	committed   journal.Ticket
	holdLog     bool
	// dead lists the ids that left for an exchange, with their reasons.
	dead []death
}

type death struct {
	id     int
	reason Reason
}

func newHarness(t *testing.T, settings Settings, allowance int64) *harness {
	h := &harness{t: t, q: New(1, true, settings), step: Step{Now: 1000, Level: journal.MaxLevel}, log: newStorage(), scratch: newStorage()}
	h.q.Allowance = allowance
	return h
}

func settingsOf(t *testing.T, arguments wire.Table) Settings {
	t.Helper()
	declared := topology.Declared{Class: (&topology.Queue{Arguments: arguments}).Class(), Arguments: arguments}
	if err := topology.Check(declared.Class, arguments); err != nil {
		t.Fatal(err)
	}
	return NewSettings(topology.Resolve(declared, topology.Match{}))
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
	key        int   // its deduplication header; 0 is none
}

func (l letter) message(now int64) *message.Message {
	properties := wire.NoProperties.With(wire.Priority, []byte{l.priority}).With(wire.MessageID, []byte(strconv.Itoa(l.id)))
	if l.persistent {
		properties = properties.With(wire.DeliveryMode, []byte{wire.Persistent})
	}
	if l.ttl > 0 {
		properties = properties.With(wire.Expiration, []byte(strconv.FormatInt(l.ttl, 10)))
	}
	if l.key > 0 {
		properties = properties.With(wire.Headers, wire.Table{{Name: DeduplicationHeader, Value: wire.String("key " + strconv.Itoa(l.key))}}.Raw())
	}
	body := make([]byte, max(l.size, 4))
	binary.BigEndian.PutUint32(body, uint32(l.id))
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "q"), Properties: properties}, body)
	m.SetTime(now)
	return m
}

func idOf(m *message.Message) int { return int(binary.BigEndian.Uint32(m.Body())) }

// publishing is messages whose ids have been looked up.
type publishing struct {
	messages []*message.Message
	lookup   IDLookup
}

func (h *harness) sources() Sources { return Sources{h.log, h.scratch} }

func (h *harness) lookUp(letters ...letter) *publishing {
	p := new(publishing)
	h.q.BeginLookup(&p.lookup)
	for i, l := range letters {
		p.messages = append(p.messages, l.message(h.step.Now))
		p.lookup.Add(p.messages[i])
	}
	h.must(p.lookup.Read(h.sources()))
	return p
}

// offer returns how many of the messages the queue took.
func (h *harness) offer(p *publishing) (accepted int) {
	if h.q.UsesIDs() {
		h.q.UseLookup(&p.lookup)
	}
	for _, m := range p.messages {
		switch {
		case h.q.Duplicate(&h.step, m):
		case h.q.IDInUse(m):
			h.put(m, h.q.DeadLetterUnqueued(&h.step, m))
		case h.q.Accepts(&h.step, 1, int64(len(m.Body()))):
			h.put(m, h.q.Enqueue(&h.step, m))
			h.q.Remember(&h.step, m)
			accepted++
		default:
			h.put(m, h.q.Refuse(&h.step, m))
		}
		m.Release()
	}
	return accepted
}

// publish reports whether the queue took the letter.
func (h *harness) publish(l letter) bool {
	accepted := h.offer(h.lookUp(l))
	h.settle()
	return accepted == 1
}

func (h *harness) put(m *message.Message, at journal.Placement) {
	if at.Seq != 0 {
		var batch journal.Batch
		batch.Put(m.Payload(), uint32(len(m.Body())), at)
		h.must(h.log.apply(&batch))
	}
}

// store hands the step's records to storage.
func (h *harness) store() {
	log, scratch := h.step.Records()
	h.must(h.scratch.apply(scratch))
	h.uncommitted = append(h.uncommitted, *log)
	log.Data = nil
	written := h.committed + journal.Ticket(len(h.uncommitted))
	if !h.holdLog {
		h.commit(written)
	}
	h.q.Written(h.step.Now, journal.Progress{Given: written, Visible: h.committed}, journal.Progress{})
}

func (h *harness) commit(ticket journal.Ticket) {
	for ; h.committed < ticket; h.committed++ {
		h.must(h.log.apply(&h.uncommitted[0]))
		h.uncommitted = h.uncommitted[1:]
	}
}

func (h *harness) runScan(scan *Scan) {
	h.commit(scan.After)
	h.must(scan.Read(h.sources()))
	h.q.Scanned(&h.step, scan)
}

// settle runs the queue until it wants nothing more.
func (h *harness) settle() {
	sources := h.sources()
	for range 10_000 {
		h.q.Advance(&h.step)
		h.q.ExtendHorizons(&h.step)
		h.store()
		h.q.Flush()
		if scan := h.q.NextScan(h.step.Now); scan != nil {
			h.runScan(scan)
			continue
		}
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

// restore builds the queue anew from the log.
func (h *harness) restore() {
	old := h.q
	h.q, h.scratch = New(1, true, *old.settings), newStorage()
	h.q.Allowance = old.Allowance
	h.q.Restore(h.log.lanes())
	h.q.RestoreHorizons(h.log.metadata[HorizonPrefix+"1"])
	for _, set := range h.log.idSets() {
		h.q.RestoreIDs(set, InLog, h.step.Now)
	}
}

func (h *harness) restart() {
	h.restore()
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
