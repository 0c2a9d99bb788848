package amqp

import (
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// settlementRun is one channel's acks, nacks and rejects that have been read. They are looked up under one lock.
type settlementRun struct {
	channel     *channel
	settlements []wire.Settlement
}

var errTooManySettlements = wire.Errorf(wire.PreconditionFailed, "the transaction settles more than the limit of %d deliveries", session.MaxTransactionSettlements)

// settleLater notes an ack, a nack or a reject.
func (ch *channel) settleLater(id wire.MethodID, arguments []byte) error {
	settlement, err := wire.ParseSettlement(id, arguments)
	if err != nil {
		return err
	}
	const longestRun = 1024
	run := &ch.c.settling
	if run.channel != ch || len(run.settlements) == longestRun {
		ch.c.applySettlements()
		if !ch.serving() {
			return nil
		}
	}
	run.channel, run.settlements = ch, append(run.settlements, settlement)
	return nil
}

// applySettlements gives the session those that have been noted. It must come before any other request. An unknown tag
// closes its channel. The connection is unlocked meanwhile if one frame settles more than a request takes.
func (c *connection) applySettlements() {
	ch, settlements := c.settling.channel, c.settling.settlements
	if ch == nil {
		return
	}
	c.settling = settlementRun{settlements: settlements[:0]}
	for newest := int64(-1); ch.serving(); {
		var progress session.Progress
		settlements, progress = ch.session.Settle(settlements, &newest)
		switch progress {
		case session.Settled:
			return
		case session.UnknownTag:
			ch.fail(wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", settlements[0].Tag), settlements[0].Method)
		case session.TooMany:
			ch.fail(errTooManySettlements, settlements[0].Method)
		case session.Unfinished:
			c.flush()
			c.awaitRoom()
		}
	}
}
