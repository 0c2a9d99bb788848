package shovel

import (
	"cmp"
	"context"
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Locked is an endpoint that one process at a time can use, until ctx ends. Kubernetes replaces a deleted
// pod while it still passes on what it holds, and later messages must not overtake those.
//
// The lock is an exclusive queue of that name, on a connection of its own. If the broker will not
// have the queue at all, as at a limit on queues, moving messages matters more, and there is no lock.
func Locked(ctx context.Context, endpoint Endpoint, queue, name string) Endpoint {
	var mu sync.Mutex
	var holder *connection
	return func(caller context.Context) (Address, error) {
		mu.Lock()
		defer mu.Unlock()
		if caller.Err() != nil {
			return Address{}, caller.Err()
		}
		if holder != nil && !holder.IsClosed() {
			return endpoint(caller)
		}
		if holder != nil {
			holder.cut()
		}
		var err error
		if holder, err = lock(ctx, caller, endpoint, queue, name); err != nil {
			return Address{}, err
		}
		return endpoint(caller)
	}
}

// lock returns a connection that lasts as long as ctx. The attempt ends with caller too.
func lock(ctx, caller context.Context, endpoint Endpoint, queue, name string) (*connection, error) {
	ctx, cut := context.WithCancel(ctx)
	defer context.AfterFunc(caller, cut)()
	conn, err := Connect(ctx, endpoint, name)
	if err != nil {
		cut()
		return nil, err
	}
	holder := &connection{conn, cut}
	channel, err := conn.Channel()
	if err == nil {
		_, err = channel.QueueDeclare(queue, false, false, true, false, nil)
	}
	answer, _ := errors.AsType[*amqp.Error](err)
	switch {
	case answer != nil && answer.Code == amqp.ResourceLocked:
		holder.close()
		return nil, errors.New("the process that this one replaces is still at work")
	case conn.IsClosed():
		cut()
		return nil, cmp.Or[error](err, amqp.ErrClosed)
	default:
		return holder, nil
	}
}
