package amqp

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// intake is the publishes and settlements that have been read and not yet applied.
type intake struct {
	batch *core.Batch
	// runs says which channels the batch's messages came from, in order.
	runs []publishRun
	// settlements are not in the batch yet. They are all on one channel.
	settlements []wire.Settlement
	settling    *channel
	// freed are the channels whose shared prefetch the batch makes room in.
	freed []*channel

	// assembling is the size of the messages that have come in part.
	assembling int64
	// admitted is the memory that has been taken for those, and received that for whole ones in the batch.
	admitted, received int64
	backoff            core.Backoff
}

type publishRun struct {
	channel *channel
	count   int
}

// currentBatch returns the batch, starting one if need be.
func (c *connection) currentBatch() *core.Batch {
	if c.intake.batch == nil {
		c.intake.batch = c.server.broker.NewBatch()
	}
	return c.intake.batch
}

// flush applies the intake. It must come before anything that waits, or that is not a publish or a settlement.
func (c *connection) flush() {
	c.resolveSettlements()
	in := &c.intake
	batch := in.batch
	if batch == nil {
		c.endReceiving()
		return
	}
	in.batch = nil
	ticket := batch.Commit()
	c.session.Wrote(ticket)
	c.confirm(batch, ticket)
	in.backoff = in.backoff.Then(batch.Backoff())
	batch.Close()
	c.endReceiving()
	for i, ch := range in.freed {
		c.resume(&ch.stalled, ch.hasRoom)
		in.freed[i] = nil
	}
	in.freed = in.freed[:0]
}

// endReceiving gives back the memory that was taken for messages, now that the log has room for them.
func (c *connection) endReceiving() {
	if in := &c.intake; in.received > 0 {
		c.account.Charge(budget.Receiving, -in.received)
		in.received = 0
	}
}

// makeWay applies a full batch, and lets others act on the connection and the broker before the next.
func (c *connection) makeWay() {
	wide := c.intake.batch.Wide()
	c.flush()
	c.mu.Unlock()
	c.writer.start(false)
	var next *core.Batch
	if wide {
		next = c.server.broker.AwaitSlot()
	}
	c.mu.Lock()
	c.intake.batch = next
}

// confirm answers the batch's publishes with as few frames as it can.
func (c *connection) confirm(batch *core.Batch, ticket journal.Ticket) {
	runs := c.intake.runs
	c.intake.runs = runs[:0]
	var out *output
	n := 0
	for _, run := range runs {
		ch := run.channel
		if ch.confirming && out == nil {
			out = c.out.open(ticket)
		}
		for i := n; ch.confirming && i < n+run.count; i++ {
			if !batch.Refused(i) {
				ch.accepted++
				continue
			}
			ch.ackAccepted(out)
			ch.confirmed++
			out.bytes = wire.AppendConfirm(out.bytes, ch.id, wire.IDBasicNack, ch.confirmed, false)
		}
		n += run.count
	}
	if out != nil {
		for _, run := range runs {
			run.channel.ackAccepted(out)
		}
		c.out.close()
	}
}

func (ch *channel) ackAccepted(out *output) {
	if ch.accepted > 0 {
		ch.confirmed += ch.accepted
		out.bytes = wire.AppendConfirm(out.bytes, ch.id, wire.IDBasicAck, ch.confirmed, ch.accepted > 1)
		ch.accepted = 0
	}
}

// settleLater notes an ack, a nack or a reject. A run of them is looked up under one lock.
func (ch *channel) settleLater(id wire.MethodID, arguments []byte) error {
	settlement, err := wire.ParseSettlement(id, arguments)
	if err != nil {
		return err
	}
	const longestRun = 1024
	in := &ch.c.intake
	if in.settling != ch || len(in.settlements) == longestRun {
		ch.c.resolveSettlements()
		if !ch.serving() {
			return nil
		}
	}
	in.settling, in.settlements = ch, append(in.settlements, settlement)
	return nil
}

// resolveSettlements moves the deliveries that were settled into the batch. An unknown tag closes its channel.
func (c *connection) resolveSettlements() {
	in := &c.intake
	ch, settlements := in.settling, in.settlements
	if ch == nil {
		return
	}
	in.settling, in.settlements = nil, settlements[:0]
	var newest uint64
	for first := true; ; first = false {
		var batch *core.Batch // stays nil in a transaction, which only marks them
		if ch.tx == nil {
			batch = c.currentBatch()
		}
		progress := resolved
		c.out.mu.Lock()
		if first {
			newest = ch.unacked.lastTag
		}
		for ; len(settlements) > 0; settlements = settlements[1:] {
			progress = ch.unacked.resolve(batch, settlements[0], newest)
			if progress != resolved {
				break
			}
		}
		ch.tidy()
		if batch != nil && len(ch.stalled) > 0 {
			in.freed = append(in.freed, ch)
		}
		c.out.mu.Unlock()
		switch {
		case progress == resolved:
			return
		case progress == unknownTag:
			ch.fail(wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", settlements[0].Tag), settlements[0].Method)
			return
		case batch == nil:
			ch.fail(errTooManySettlements, settlements[0].Method)
			return
		}
		c.flush()
		c.server.broker.Log().Throttle()
	}
}

func outcomeOf(s wire.Settlement) queue.Outcome {
	switch {
	case s.Method == wire.IDBasicAck:
		return queue.Acknowledged
	case !s.Requeue:
		return queue.Discarded
	case s.Method == wire.IDBasicNack:
		return queue.Returned
	default:
		return queue.Failed
	}
}
