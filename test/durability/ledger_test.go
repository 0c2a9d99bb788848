package durability

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// An expectation is what the clients have been led to believe of a message or a queue.
type expectation int

const (
	absent   expectation = iota // never sent, or its removal was confirmed
	possible                    // sent but not confirmed, or its removal was only asked for
	present
	acknowledged // possible, even if the confirm is yet to come
)

// The queues of the workload.
const (
	work   = "work"   // consumed at once; some are rejected to dead
	dead   = "dead"   // shares work's expectations: a message is in one or the other
	slow   = "slow"   // gets a few of work's messages and keeps them, which calls for compaction
	quorum = "quorum" // gets transient messages, which it must keep all the same
	left   = "left"   // each transaction publishes to both left and right
	right  = "right"
)

func rejected(id int) bool { return id%23 == 0 }

// body is a message that can be checked against its id.
func body(id int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%09d,", id), 1+id*7919%150)
}

// A ledger holds the broker to its word.
type ledger struct {
	mu        sync.Mutex
	lastID    int
	confirmed int
	messages  map[string]map[int]expectation
	passing   map[string]expectation // queues that are declared and then deleted
}

func newLedger() *ledger {
	l := &ledger{messages: map[string]map[int]expectation{}, passing: map[string]expectation{}}
	for _, queue := range []string{work, slow, quorum, left, right} {
		l.messages[queue] = map[int]expectation{}
	}
	return l
}

func (l *ledger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// send returns the id of a message about to go to the queues that route picks.
func (l *ledger) send(route func(id int) []string) (id int, queues []string) {
	l.locked(func() {
		l.lastID++
		id, queues = l.lastID, route(l.lastID)
		for _, queue := range queues {
			l.messages[queue][id] = possible
		}
	})
	return id, queues
}

func (l *ledger) confirm(id int, queues []string) {
	l.locked(func() {
		l.confirmed++
		for _, queue := range queues {
			if l.messages[queue][id] != acknowledged {
				l.messages[queue][id] = present
			}
		}
	})
}

// acknowledge notes an ack that is about to be sent.
func (l *ledger) acknowledge(id int) {
	l.locked(func() { l.messages[work][id] = acknowledged })
}

func (l *ledger) confirms() (n int) {
	l.locked(func() { n = l.confirmed })
	return n
}

// audit compares a broker that has just restarted with the ledger. What it finds
// has been recovered, so it must be there from now on.
func (l *ledger) audit(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	found := map[string][]int{}
	for _, queue := range []string{work, dead, slow, quorum, left, right} {
		found[queue], err = browse(conn, queue)
		if err != nil {
			return fmt.Errorf("queue %s: %w", queue, err)
		}
		if !slices.IsSorted(found[queue]) {
			return fmt.Errorf("queue %s is out of order: %v", queue, found[queue])
		}
	}
	if !slices.Equal(found[left], found[right]) {
		return fmt.Errorf("a transaction was split: %v and %v", found[left], found[right])
	}
	if i := slices.IndexFunc(found[dead], func(id int) bool { return !rejected(id) }); i >= 0 {
		return fmt.Errorf("message %d was dead-lettered, but never rejected", found[dead][i])
	}
	found[work] = append(found[work], found[dead]...)
	for queue, expected := range l.messages {
		now := map[int]expectation{}
		for _, id := range found[queue] {
			if expected[id] == absent || now[id] == present {
				return fmt.Errorf("message %d in %s is invented, doubled or back from a purge", id, queue)
			}
			now[id] = present
		}
		for id, expectation := range expected {
			if expectation == present && now[id] != present {
				return fmt.Errorf("confirmed message %d is missing from %s", id, queue)
			}
		}
		l.messages[queue] = now
	}
	return errors.Join(l.auditPassing(conn), l.purge(conn))
}

func (l *ledger) auditPassing(conn *amqp.Connection) error {
	for _, name := range slices.Collect(maps.Keys(l.passing)) {
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		_, err = ch.QueueDeclarePassive(name, true, false, false, false, nil)
		if refusal, _ := errors.AsType[*amqp.Error](err); err != nil && (refusal == nil || refusal.Code != amqp.NotFound) {
			return err
		}
		if expected := l.passing[name]; expected != possible && (expected == present) != (err == nil) {
			return fmt.Errorf("queue %s: exists is %v, against what was confirmed", name, err == nil)
		}
		delete(l.passing, name)
		if err == nil {
			if _, err := ch.QueueDelete(name, false, false, false); err != nil {
				return err
			}
			l.passing[name] = absent
		}
		_ = ch.Close() // a 404 has closed it already
	}
	return nil
}

// purge keeps the backlog small enough to be read after every crash.
func (l *ledger) purge(conn *amqp.Connection) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	queues := []string{quorum, left, right}
	if len(l.messages[slow]) > 2000 {
		queues = append(queues, slow, dead, work)
	}
	for _, queue := range queues {
		if _, err := ch.QueuePurge(queue, false); err != nil {
			return err
		}
		clear(l.messages[queue])
	}
	return nil
}

// browse returns the ids in a queue, having checked each body, and leaves them there.
func browse(conn *amqp.Connection, queue string) (ids []int, err error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	defer ch.Close()
	state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	for timeout := time.After(patience); len(ids) < state.Messages; {
		select {
		case d := <-deliveries:
			id, _ := strconv.Atoi(d.MessageId)
			if !bytes.Equal(d.Body, body(id)) {
				return nil, fmt.Errorf("message %q has the body %.40q", d.MessageId, d.Body)
			}
			ids = append(ids, id)
		case <-timeout:
			return nil, fmt.Errorf("only %d of %d messages came", len(ids), state.Messages)
		}
	}
	return ids, nil
}
