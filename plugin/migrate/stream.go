package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/shovel"
	"github.com/warren-mq/warren/topology"
)

// Reading a stream does not empty it. Warren's copy of it says how far it has been copied, and what is left is what lies beyond that.

func newQueue(q listed) *Queue {
	return &Queue{VHost: q.VHost, Name: q.Name, Stream: q.Type == string(topology.Stream)}
}

// countLeft asks how many messages each queue has yet to give.
func (m *Migration) countLeft(ctx context.Context, queues []*Queue, note func(q *Queue, left int64)) error {
	var streams []*Queue
	retained := map[*Queue]int64{}
	err := count(ctx, m.From, queues, func(q *Queue, ready int64) {
		if q.Stream {
			streams, retained[q] = append(streams, q), ready
		} else {
			note(q, ready)
		}
	})
	if err != nil {
		return err
	}
	// Finding a stream's end is mostly waiting.
	const together = 32
	finders, ctx := errgroup.WithContext(ctx)
	finders.SetLimit(together)
	left := make([]int64, len(streams))
	for i, q := range streams {
		finders.Go(func() (err error) {
			left[i], err = m.leftInStream(ctx, q, retained[q])
			return err
		})
	}
	if err := finders.Wait(); err != nil {
		return err
	}
	for i, q := range streams {
		note(q, left[i])
	}
	return nil
}

func (m *Migration) leftInStream(ctx context.Context, q *Queue, retained int64) (int64, error) {
	var theirs struct{ Stream control.Stream }
	err := m.To.call(ctx, http.MethodGet, "queues/"+url.PathEscape(q.VHost)+"/"+url.PathEscape(q.Name), nil, &theirs)
	if err != nil && !errors.Is(err, errNotFound) {
		return 0, err
	}
	q.copied.Store(theirs.Stream.Copied)
	var end int64
	err = m.From.withChannel(ctx, q.VHost, func(channel *amqp.Channel) (err error) {
		end, err = shovel.StreamEnd(channel, q.Name, int(retained))
		return err
	})
	if err != nil && !shovel.IsMissingQueue(err) {
		return 0, fmt.Errorf("finding the end of stream %q in vhost %q of %s: %w", q.Name, q.VHost, m.From.Name, err)
	}
	return shovel.StreamLeft(theirs.Stream.Copied, end, retained), nil
}

// source is where a queue's shovel takes messages from.
func (q *Queue) source() shovel.Source {
	if q.Stream {
		return shovel.Source{Queue: q.Name, Stream: &shovel.StreamStart{Offset: q.copied.Load()}}
	}
	return shovel.Source{Queue: q.Name}
}
