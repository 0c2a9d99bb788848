package session

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// batch is neighbouring publishes and settlements, which are applied together.
type batch struct {
	*core.Batch // nil until there are some
	// runs says where its messages came from, in order. It is emptied when their results are noted.
	runs []publishRun
	// confirmed says that a client waits for it to be committed.
	confirmed bool
	// freed lists the channels whose shared prefetch it makes room in.
	freed []*hostedChannel
}

// floodSize is the memory from which one request's messages count as a flood.
const floodSize = 64 << 10

// publishRun is messages of one request.
type publishRun struct {
	first        uint64
	publications []publication
}

func (s *hosted) currentBatch() *core.Batch {
	if s.batch.Batch == nil {
		s.startBatch(s.host.broker.NewBatch())
	}
	return s.batch.Batch
}

func (s *hosted) startBatch(b *core.Batch) {
	s.batch.Batch, b.Borrows = b, true
	if s.lasting {
		b.Recorder = (*batchRecorder)(s)
	}
}

// batchRecorder logs the session's progress with its batch.
type batchRecorder hosted

func (r *batchRecorder) Record(log *journal.Batch, _ int64) {
	(*hosted)(r).noteResults()
	r.progress.write(log, nil)
}

// noteResults notes the messages of the applied batch that were refused, or must be returned.
func (s *hosted) noteResults() {
	b, n := &s.batch, 0
	for _, run := range b.runs {
		for i, p := range run.publications {
			if b.Refused(n + i) {
				s.progress.add(run.first+uint64(i), Result{refused: true})
			} else if p.mandatory && b.Unrouted(n+i) != nil {
				s.progress.add(run.first+uint64(i), Result{unroutable: true})
			}
		}
		n += len(run.publications)
	}
	clear(b.runs)
	b.runs = b.runs[:0]
}

// commitBatch applies and answers what has gathered. It must come before anything that waits, or is not a publish or a settlement.
func (s *hosted) commitBatch() {
	b := &s.batch
	if b.Batch == nil {
		return
	}
	if b.Len() > 0 {
		s.raiseWatermark()
	}
	ticket := b.Commit()
	if s.core != nil {
		s.core.Wrote(ticket)
	}
	s.noteResults()
	s.reply(ticket, b.confirmed)
	s.backoff = s.backoff.Then(b.Backoff())
	b.Close()
	b.Batch, b.confirmed = nil, false
	s.resumeFreed()
}

func (s *hosted) resumeFreed() {
	b := &s.batch
	for i, ch := range b.freed {
		s.resume(&ch.stalled, ch.hasRoom)
		b.freed[i] = nil
	}
	b.freed = b.freed[:0]
}

func (s *hosted) publish(ch *hostedChannel, r *request) {
	if s.batch.Batch == nil && r.size >= floodSize {
		s.host.log.Throttle() // Otherwise every flood would add one more batch to a log that is already behind.
	}
	rest, next, last, confirmed, doubtful := r.publications, r.number, r.last(), r.confirmed, r.doubtful
	for ; len(rest) > 0 && next <= s.progress.inherited && s.accepts(ch); next++ {
		rest, s.progress.number = rest[1:], next
		s.currentBatch()
		if result := s.progress.recall(next); result.Err != nil {
			s.failPublish(ch, next, result.Err)
		} else if result.refused || result.unroutable {
			s.progress.add(next, result)
		}
	}
	for len(rest) > 0 && s.accepts(ch) {
		b := s.currentBatch()
		n, err := s.route(b, rest, next, doubtful)
		s.batch.runs = append(s.batch.runs, publishRun{next, rest[:n]})
		s.batch.confirmed = s.batch.confirmed || confirmed
		rest, next = rest[n:], next+uint64(n)
		s.progress.number = next - 1
		if err != nil {
			s.failPublish(ch, next, err)
		} else if b.Full() {
			s.commitFullBatch()
		}
	}
	if s.progress.number < last {
		s.currentBatch()
		s.progress.number = last
	}
}

// past is what a lost leader made of a doubtful request.
func (s *hosted) past(number uint64) core.Past {
	if number <= s.lostUpTo {
		return core.Taken
	}
	return core.Doubtful
}

// route adds messages, numbered from first, to a batch until that is full, and returns how many it took.
func (s *hosted) route(b *core.Batch, publications []publication, first uint64, doubtful bool) (int, error) {
	for i, p := range publications {
		if _, err := b.Publish(s.core, p.message); err != nil {
			return i, err
		}
		if doubtful {
			b.Repeats(b.Len()-1, s.past(first+uint64(i)))
		}
		if b.Full() {
			return i + 1, nil
		}
	}
	return len(publications), nil
}

func (s *hosted) failPublish(ch *hostedChannel, number uint64, err error) {
	s.progress.number = number - 1
	s.commitBatch()
	s.progress.number = number
	s.conclude(ch, failure(err), true)
}

// commitFullBatch also waits for a slot if the batch was wide, so that other sessions are served before the next.
func (s *hosted) commitFullBatch() {
	wide := s.batch.Wide()
	s.commitBatch()
	s.events.send(false)
	if wide {
		s.startBatch(s.host.broker.AwaitSlot())
	}
}

func (s *hosted) settle(ch *hostedChannel, r *request) {
	b := s.currentBatch()
	s.progress.number = r.number
	if ch != nil {
		ch.settle(b, r.settlements, false)
	}
	if b.Settlements() >= maxSettlements {
		s.commitBatch()
		s.host.log.Throttle()
	}
}

// settle adds settlements to a batch. If undone is set, the deliveries go back to their queues whatever their outcome.
func (ch *hostedChannel) settle(b *core.Batch, settlements []settlement, undone bool) {
	s := ch.session
	var freed int64
	add := func(c *Consumer, e *queue.Entry, outcome queue.Outcome) {
		if undone {
			outcome = queue.Failed
		}
		if !c.IsGetter() {
			freed++
		}
		if c.outlet != nil {
			b.Settle(&core.Delivery{Consumer: c.outlet.core, Entry: *e}, outcome)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := false
	for i := range settlements {
		one := &settlements[i]
		if !s.remote() && one.tag > ch.inherited {
			add(one.consumer, &one.entry, one.outcome)
		} else if d := ch.held.find(one.tag); d != nil {
			add(d.consumer, &d.entry, one.outcome)
			ch.held.remove(d)
			listed = true
		}
	}
	if listed {
		ch.held.tidy()
		s.memory.chargeDeliveries(&ch.held, &ch.heldMemory)
	}
	ch.inFlight.Add(-freed)
	if len(ch.stalled) > 0 {
		s.batch.freed = append(s.batch.freed, ch)
	}
}

// hostedTransaction is the publishes since a channel's last commit.
type hostedTransaction struct {
	batch *core.Batch
	// mandatory lists the places in the batch of the messages to return if no queue takes them.
	mandatory []uint32
	// charged is its memory, less the messages that the leader's own member has been charged for.
	charged int64
}

func (s *hosted) stage(ch *hostedChannel, r *request) {
	last := r.last()
	for i := 0; i < len(r.publications) && s.accepts(ch); i++ {
		if err := ch.stage(r.publications[i]); err != nil {
			s.progress.number = r.number + uint64(i)
			s.conclude(ch, failure(err), true)
			break
		}
	}
	s.progress.number = last
	s.conclude(nil, nil, false)
}

func (ch *hostedChannel) stage(p publication) error {
	s, tx := ch.session, &ch.transaction
	if tx.batch == nil {
		tx.batch = s.host.broker.NewBatch()
	}
	defer tx.batch.Pause()
	before := tx.batch.Size()
	var paid int64
	if !s.remote() {
		paid = p.message.Footprint()
	}
	if err := checkTransaction(s.account, s.core.VHost(), before, p.message.Footprint()-paid, s.host.broker.MemoryLimit()); err != nil {
		return err
	}
	if _, err := tx.batch.Publish(s.core, p.message); err != nil {
		return err
	}
	p.message.Retain()
	if p.mandatory {
		tx.mandatory = append(tx.mandatory, uint32(tx.batch.Len()-1))
	}
	more := tx.batch.Size() - before - paid
	s.mu.Lock()
	defer s.mu.Unlock()
	ch.chargeTransaction(more)
	return nil
}

// chargeTransaction needs the session's lock.
func (ch *hostedChannel) chargeTransaction(bytes int64) {
	if s := ch.session; !s.finished {
		ch.transaction.charged += bytes
		s.chargedTransactions += bytes
		s.account.Charge(budget.Transactions, bytes)
	}
}

func (ch *hostedChannel) discardTransaction() {
	if tx := &ch.transaction; tx.batch != nil {
		tx.batch.Close()
		ch.session.mu.Lock()
		defer ch.session.mu.Unlock()
		ch.chargeTransaction(-tx.charged)
		*tx = hostedTransaction{}
	}
}

func (s *hosted) commit(ch *hostedChannel, r *request, remembered Result) {
	defer s.resumeFreed()
	defer ch.discardTransaction()
	if r.number <= s.progress.inherited {
		s.conclude(ch, &remembered, true)
		return
	}
	undone, tx := !s.accepts(ch), &ch.transaction
	if undone {
		ch.discardTransaction()
	}
	if tx.batch == nil {
		tx.batch = s.host.broker.NewBatch()
	}
	if s.lasting {
		tx.batch.Recorder = (*commitRecorder)(ch)
	}
	if r.doubtful {
		tx.batch.Repeats(0, s.past(r.number))
	}
	ch.settle(tx.batch, r.settlements, undone)
	if tx.batch.Len() > 0 {
		s.raiseWatermark()
	}
	ticket, _ := tx.batch.CommitAll()
	if s.core != nil {
		s.core.Wrote(ticket)
	}
	s.conclude(ch, tx.result(), true)
	s.backoff = s.backoff.Then(tx.batch.Backoff())
}

// result is that of a transaction that has been applied, or nil if there is nothing to tell.
func (tx *hostedTransaction) result() *Result {
	if err := tx.batch.Refusal(); err != nil {
		return failure(err)
	}
	var returned []uint32
	for _, place := range tx.mandatory {
		if tx.batch.Unrouted(int(place)) != nil {
			returned = append(returned, place)
		}
	}
	if returned == nil {
		return nil
	}
	return &Result{returned: returned}
}

// commitRecorder logs the session's progress with a channel's transaction.
type commitRecorder hostedChannel

func (r *commitRecorder) Record(log *journal.Batch, _ int64) {
	r.session.progress.write(log, r.transaction.result())
}
