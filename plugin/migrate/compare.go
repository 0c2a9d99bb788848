package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/shovel"
)

// statisticsAge is twice how old RabbitMQ's counts of unacknowledged messages can be by default.
const statisticsAge = 10 * time.Second

// Result compares the brokers after a move.
type Result struct {
	// Queues are those of the plan, and any that the source has gained since.
	Queues []*Queue `json:"queues"`
	// Complete says that the source holds no message in them.
	Complete bool `json:"complete"`
}

// Compare counts the messages on both sides.
func (m *Migration) Compare(ctx context.Context, p *Plan) (*Result, error) {
	if err := m.countLeft(ctx, p.Queues, func(q *Queue, ready int64) { q.Left = ready }); err != nil {
		return nil, err
	}
	if err := count(ctx, m.To, p.Queues, func(q *Queue, ready int64) { q.After = ready }); err != nil {
		return nil, err
	}
	// The source may go on counting the messages that the migration itself held a moment ago.
	for deadline := time.Now().Add(statisticsAge); ; time.Sleep(time.Second / 2) {
		queues, err := m.From.queues(ctx, m.VHost)
		if err != nil {
			return nil, err
		}
		result := p.result(queues)
		if time.Now().After(deadline) || !slices.ContainsFunc(result.Queues, func(q *Queue) bool { return q.Unacknowledged > 0 }) {
			return result, nil
		}
	}
}

func (p *Plan) result(queues []listed) *Result {
	known := map[queueID]*Queue{}
	for _, omission := range p.Definitions.Omitted {
		if omission.Kind == messagesKind {
			known[queueID{omission.VHost, omission.Name}] = &Queue{}
		}
	}
	for _, q := range p.Queues {
		known[queueID{q.VHost, q.Name}] = q
	}
	r := &Result{Queues: slices.Clone(p.Queues)}
	for _, now := range queues {
		if q := known[queueID{now.VHost, now.Name}]; q != nil {
			q.Unacknowledged, q.HeldBack = now.Unacknowledged, now.heldBack()
		} else if !now.temporary() {
			r.Queues = append(r.Queues, &Queue{VHost: now.VHost, Name: now.Name, Left: now.Ready, Unacknowledged: now.Unacknowledged, HeldBack: now.heldBack(), New: true})
		}
	}
	r.Complete = !slices.ContainsFunc(r.Queues, func(q *Queue) bool { return q.AtSource() > 0 || q.New })
	return r
}

func byVHost(queues []*Queue) map[string][]*Queue {
	groups := map[string][]*Queue{}
	for _, q := range queues {
		groups[q.VHost] = append(groups[q.VHost], q)
	}
	return groups
}

// count asks each queue how many messages it has ready. Over AMQP the answer is exact. A queue that has gone has none.
func count(ctx context.Context, broker Broker, queues []*Queue, note func(q *Queue, ready int64)) error {
	for vhost, rest := range byVHost(queues) {
		countRest := func(channel *amqp.Channel) error {
			for len(rest) > 0 {
				q := rest[0]
				rest = rest[1:]
				state, err := channel.QueueDeclarePassive(q.Name, false, false, false, false, nil)
				if err != nil && !shovel.IsMissingQueue(err) {
					return fmt.Errorf("counting queue %q in vhost %q of %s: %w", q.Name, vhost, broker.Name, err)
				}
				note(q, int64(state.Messages))
				if err != nil {
					break // The channel has closed.
				}
			}
			return nil
		}
		for len(rest) > 0 {
			if err := broker.withChannel(ctx, vhost, countRest); err != nil {
				return err
			}
		}
	}
	return nil
}
