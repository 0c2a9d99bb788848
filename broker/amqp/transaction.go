package amqp

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// maxTransactionSize bounds the memory of a transaction's messages, as does an eighth of the broker's.
const maxTransactionSize = 48 << 20

// maxTransactionSettlements bounds its acknowledgements, which are committed as one batch.
const maxTransactionSettlements = 500_000

var errTooManySettlements = wire.Errorf(wire.PreconditionFailed, "the transaction settles more than the limit of %d deliveries", maxTransactionSettlements)

// transaction is the publishes since the last commit. Its settlements are marks on the channel's deliveries.
type transaction struct {
	c     *connection
	batch *core.Batch
	// mandatory lists the places in the batch of the messages to return if no queue takes them.
	mandatory []int
}

var errNotTransactional = wire.Errorf(wire.PreconditionFailed, "channel is not transactional")

func (ch *channel) selectTx() error {
	if ch.confirming {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = &transaction{c: ch.c}
	}
	ch.reply(false, &wire.TxSelectOk{})
	return nil
}

func (tx *transaction) currentBatch() *core.Batch {
	if tx.batch == nil {
		tx.batch = tx.c.server.broker.NewBatch()
	}
	return tx.batch
}

func (tx *transaction) publish(m *message.Message, mandatory bool) error {
	// Only one batch at a time may hold the topology.
	tx.c.flush()
	batch := tx.currentBatch()
	defer batch.Pause()
	before := batch.Size()
	if err := tx.checkGrowth(before, m.Footprint()); err != nil {
		m.Release()
		return err
	}
	_, err := batch.Publish(tx.c.session, m)
	tx.c.account.Charge(budget.Transactions, batch.Size()-before)
	if err != nil {
		m.Release()
	} else if mandatory {
		tx.mandatory = append(tx.mandatory, batch.Len()-1)
	}
	return err
}

// checkGrowth says why a transaction of this size may not take another message, if it may not.
func (tx *transaction) checkGrowth(size, more int64) error {
	if limit := min(maxTransactionSize, tx.c.server.broker.MemoryLimit()/8); size > limit {
		return wire.Errorf(wire.PreconditionFailed, "the transaction is larger than the limit of %d bytes", limit)
	}
	// It cannot wait for room, since others that wait could never commit and make some.
	if account := tx.c.account; !account.Affords(budget.Transactions, more) {
		return wire.Errorf(wire.PreconditionFailed, "the open transactions of vhost '%s' are together larger than the limit of %d bytes",
			tx.c.session.VHost(), account.Holds(budget.Transactions))
	}
	return nil
}

// endTransaction is deliveries.endTransaction, with the outbox locked.
func (ch *channel) endTransaction(batch *core.Batch) {
	ch.c.out.mu.Lock()
	defer ch.c.out.mu.Unlock()
	ch.unacked.endTransaction(batch)
	ch.tidy()
}

// discard ends the current transaction's publishes.
func (tx *transaction) discard() {
	if tx.batch != nil {
		tx.c.account.Charge(budget.Transactions, -tx.batch.Size())
		tx.batch.Close()
	}
	tx.batch, tx.mandatory = nil, nil
}

func (ch *channel) commit() error {
	tx := ch.tx
	if tx == nil {
		return errNotTransactional
	}
	defer tx.discard()
	batch := tx.currentBatch()
	ch.endTransaction(batch)
	ticket, err := batch.CommitAll()
	ch.c.session.Wrote(ticket)
	if err != nil {
		return err
	}
	for _, n := range tx.mandatory {
		if m := batch.Unrouted(n); m != nil {
			ch.giveBack(m)
		}
	}
	ch.replyCommitted(false, &wire.TxCommitOk{})
	ch.c.intake.backoff = ch.c.intake.backoff.Then(batch.Backoff())
	ch.c.resume(&ch.stalled, ch.hasRoom)
	return nil
}

func (ch *channel) rollback() error {
	if ch.tx == nil {
		return errNotTransactional
	}
	ch.tx.discard()
	ch.endTransaction(nil)
	ch.reply(false, &wire.TxRollbackOk{})
	return nil
}
