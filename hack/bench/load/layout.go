package load

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// Layout is a shape's queues, exchange and bindings on a broker.
type Layout struct {
	Shape
	// Name is unique. It is the exchange's name and the start of each queue's.
	Name string
}

// UniqueName is a name that nothing on a broker has.
func UniqueName() string { return "bench-" + rand.Text()[:6] }

func newLayout(shape Shape) *Layout { return &Layout{Shape: shape.withDefaults(), Name: UniqueName()} }

// Queue names one of the queues that consumers read.
func (l *Layout) Queue(index int) string { return fmt.Sprintf("%s.%d", l.Name, index) }

func (l *Layout) waitingQueue() string { return l.Name + ".waiting" }

var exchangeTypes = map[Routing]string{Fanout: "fanout", Topic: "topic", Headers: "headers", Delayed: "x-delayed-message"}

// Declare creates what a shape needs.
func Declare(ctx context.Context, endpoint light.Endpoint, shape Shape) (*Layout, error) {
	l := newLayout(shape)
	var objects, bindings []wire.Method
	for index := range l.Queues {
		objects = append(objects, l.declareQueue(l.Queue(index)))
	}
	if l.Routing == Expiry {
		objects = append(objects, l.declareQueue(l.waitingQueue(), number("x-message-ttl", l.DelayMillis),
			text("x-dead-letter-exchange", ""), text("x-dead-letter-routing-key", l.Queue(0))))
	}
	if kind, ok := exchangeTypes[l.Routing]; ok {
		exchange := &wire.ExchangeDeclare{Exchange: l.Name, Type: kind, Durable: true}
		if l.Routing == Delayed {
			exchange.Arguments = wire.Table{text("x-delayed-type", "fanout")}
		}
		objects = append(objects, exchange)
		for index := range max(l.Bindings, l.Queues) {
			bindings = append(bindings, l.binding(index))
		}
	}
	if err := doAll(ctx, endpoint, objects); err != nil {
		return nil, err
	}
	return l, doAll(ctx, endpoint, bindings)
}

func (l *Layout) declareQueue(name string, arguments ...wire.Field) wire.Method {
	kind := "classic"
	if l.Quorum {
		kind = "quorum"
	}
	if l.Stream {
		kind = "stream"
	}
	arguments = append(arguments, text("x-queue-type", kind))
	if l.Priorities > 0 {
		arguments = append(arguments, number("x-max-priority", int64(l.Priorities-1)))
	}
	if l.Grouped {
		arguments = append(arguments, text("x-group-by", "header:"+keyHeader))
	}
	return &wire.QueueDeclare{Queue: name, Durable: true, Arguments: arguments}
}

func (l *Layout) binding(index int) wire.Method {
	bind := &wire.QueueBind{Queue: l.Queue(index % l.Queues), Exchange: l.Name}
	switch {
	case l.Realistic:
		bind.RoutingKey = "order.*.#"
	case l.Routing == Topic:
		patterns := []string{"region%d.*.item%d.*", "region%d.*.item%d.#", "region%d.#.item%d.created"}
		bind.RoutingKey = fmt.Sprintf(patterns[index%len(patterns)], index%50, index)
	case l.Routing == Headers:
		bind.Arguments = matchingHeaders(index).With("x-match", wire.String("all"))
	}
	return bind
}

func matchingHeaders(index int) wire.Table {
	return wire.Table{text("region", fmt.Sprint("region", index%10)), text("item", fmt.Sprint("item", index))}
}

// Messages is the cycle of messages that one publisher sends.
func (l *Layout) Messages(publisher int) []light.Message {
	queues := share(l.Queues, publisher, l.Publishers)
	messages := make([]light.Message, max(len(queues), len(l.Sizes), l.Bindings, l.Priorities, l.Keys))
	for index := range messages {
		message := light.Message{Exchange: l.Name, Size: l.Sizes[index%len(l.Sizes)]}
		var headers wire.Table
		switch l.Routing {
		case ByName:
			message.Exchange, message.Key = "", l.Queue(queues[index%len(queues)])
		case Expiry:
			message.Exchange, message.Key = "", l.waitingQueue()
		case Topic:
			message.Key = fmt.Sprintf("region%d.shop%d.item%d.created", index%50, index%7, index)
		case Headers:
			headers = matchingHeaders(index)
		case Delayed:
			headers = wire.Table{number("x-delay", l.DelayMillis)}
		}
		if l.Keys > 0 {
			headers = append(headers, keyField(fmt.Sprint("customer-", index%l.Keys)))
		}
		message.Properties = l.properties(index, headers)
		messages[index] = message
	}
	return messages
}

// Remove deletes what Declare made.
func (l *Layout) Remove(ctx context.Context, endpoint light.Endpoint) error {
	methods := []wire.Method{&wire.ExchangeDelete{Exchange: l.Name}, &wire.QueueDelete{Queue: l.waitingQueue()}}
	for index := range l.Queues {
		methods = append(methods, &wire.QueueDelete{Queue: l.Queue(index)})
	}
	return doAll(ctx, endpoint, methods)
}

// Depth is the number of messages that are ready in a queue.
func Depth(ctx context.Context, endpoint light.Endpoint, queue string) (int64, error) {
	conn, err := light.Dial(ctx, endpoint)
	if err != nil {
		return 0, err
	}
	defer conn.Abort()
	reply, err := conn.Call(&wire.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return 0, err
	}
	declared, ok := reply.(*wire.QueueDeclareOk)
	if !ok {
		return 0, fmt.Errorf("queue.declare was answered with %T", reply)
	}
	return int64(declared.Messages), conn.Close()
}

func doAll(ctx context.Context, endpoint light.Endpoint, methods []wire.Method) error {
	return InParallel(ctx, endpoint, len(methods), func(conn *light.Conn, index int) error { return conn.Do(methods[index]) })
}

// InParallel does n jobs over up to 32 connections, so that the broker can share syncs among them.
func InParallel(ctx context.Context, endpoint light.Endpoint, n int, job func(conn *light.Conn, index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(32, (n+3)/4) {
		group.Go(func() error {
			conn, err := light.Dial(ctx, endpoint)
			if err != nil {
				return err
			}
			defer conn.Abort()
			for index := int(taken.Add(1)) - 1; index < n; index = int(taken.Add(1)) - 1 {
				if err := job(conn, index); err != nil {
					return err
				}
			}
			return conn.Close()
		})
	}
	return group.Wait()
}
