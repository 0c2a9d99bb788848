package session

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// maxTransactionSize bounds the memory of a transaction's messages, as does an eighth of the process's.
const maxTransactionSize = 48 << 20

// transaction is what has been published since the last commit. The leader routes each message as it comes, and the
// session keeps them all for the next leader. The transaction's settlements are marks on the channel's deliveries.
type transaction struct{ size int64 }

// Transactional reports whether SelectTransactions has been called.
func (ch *Channel) Transactional() bool { return ch.transaction != nil }

// SelectTransactions makes the channel's publishes and settlements wait for Commit.
func (ch *Channel) SelectTransactions() {
	if ch.transaction == nil {
		ch.transaction = new(transaction)
	}
}

func (ch *Channel) stage(m *message.Message, mandatory bool) error {
	s := ch.session
	if err := checkTransaction(s.account, s.vhost, ch.transaction.size, m.Footprint(), s.member.budget.MemoryLimit()); err != nil {
		m.Release()
		return err
	}
	r := ch.run(stage)
	size := m.Footprint()
	if len(r.publications) == 0 {
		size += requestMemory
	}
	r.publications = append(r.publications, publication{m, mandatory})
	r.stagedSize += size
	ch.transaction.size += size
	s.account.Charge(budget.Transactions, size)
	return nil
}

// checkTransaction says why a transaction of this size may not take another message, if it may not.
func checkTransaction(account *budget.Account, vhost string, size, more, memoryLimit int64) error {
	if limit := min(maxTransactionSize, memoryLimit/8); size > limit {
		return wire.Errorf(wire.PreconditionFailed, "the transaction is larger than the limit of %d bytes", limit)
	}
	// It cannot wait for room, since others that wait could never commit and make some.
	if !account.Affords(budget.Transactions, more) {
		return wire.Errorf(wire.PreconditionFailed, "the open transactions of vhost '%s' are together larger than the limit of %d bytes",
			vhost, account.Holds(budget.Transactions))
	}
	return nil
}

// uncharge gives back the memory that a transaction's publishes were charged as.
func (s *Session) uncharge(staged []*request) {
	for _, r := range staged {
		if r.stagedSize != 0 {
			s.account.Charge(budget.Transactions, -r.stagedSize)
		}
	}
}

// Commit applies the transaction, all or nothing.
func (ch *Channel) Commit(done func(Result)) { ch.endTransaction(commit, done) }

// Rollback drops the transaction's publishes, and undoes its settlements.
func (ch *Channel) Rollback(done func(Result)) { ch.endTransaction(rollback, done) }

func (ch *Channel) endTransaction(verb Verb, done func(Result)) {
	s := ch.session
	r := s.add(ch, verb, nil, done)
	ch.transaction.size = 0
	s.mu.Lock()
	defer s.mu.Unlock()
	if verb == commit {
		ch.unacked.endTransaction(r)
	} else {
		ch.unacked.endTransaction(nil)
	}
	ch.tidy()
	s.submit()
}

// returnUnroutable gives back the messages at some places of a transaction, which are in order.
func (ch *Channel) returnUnroutable(staged []*request, places []uint32) {
	var first uint32
	for _, r := range staged {
		next := first + uint32(len(r.publications))
		for ; len(places) > 0 && places[0] < next; places = places[1:] {
			ch.client.Return(r.publications[places[0]-first].message)
		}
		first = next
	}
}
