package rows

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
)

func start() Group {
	return Group{"start", "Starting and idling", []Row{{
		Name: "start", Local: true, Fresh: true, Long: true,
		Figures: []Figure{
			{Name: "start", Title: "first start, to a client's login", Unit: Seconds, Limit: 0.1},
			{Name: "idle-memory", Title: "idle memory", Unit: MiB, Limit: 20},
		},
		Run: func(ctx context.Context, t *Trial) error {
			t.recordValue("start", time.Since(t.node.Started).Seconds())
			memory, err := t.settledMemory(ctx)
			t.recordValue("idle-memory", memory/mebibyte)
			return err
		},
	}}}
}

func scale() Group {
	return Group{"scale", "Many objects", []Row{
		growth("connections", "10,000 idle connections", 10_000, idleConnections),
		growth("queues", "100,000 durable queues", 100_000, durableQueues),
		growth("bindings", "100,000 durable bindings on one topic exchange", 100_000, topicBindings),
	}}
}

// grower prepares to make n objects. add makes a range of them, and check proves that they work.
type grower func(ctx context.Context, t *Trial, n int) (add func(from, to int) error, check func() error, err error)

// growthPatience is the time after which a slow broker is measured on what it has made so far.
const growthPatience = 20 * time.Second

// growth makes objects a twentieth at a time, to compare the cost of the later with the earlier.
func growth(name, title string, count int64, prepare grower) Row {
	const steps = 20
	run := func(ctx context.Context, t *Trial) error {
		step := max(1, int(t.shrunk(count))/steps)
		add, check, err := prepare(ctx, t, step*steps)
		if err != nil {
			return err
		}
		meter := t.startMeter(os.Getpid())
		var took []time.Duration // by the end of each step
		for len(took) < steps && (len(took)%2 == 1 || time.Since(meter.began) < growthPatience) {
			if err := add(len(took)*step, (len(took)+1)*step); err != nil {
				return err
			}
			took = append(took, time.Since(meter.began))
		}
		made := len(took) * step
		reading, err := meter.rate(int64(made))
		if err != nil {
			return err
		}
		if len(took) < steps {
			reading.Note = fmt.Sprintf("stopped at %d", made)
		}
		t.record(name, reading)
		half, whole := took[len(took)/2-1], took[len(took)-1]
		t.recordValue(name+"-pace", 100*half.Seconds()/(whole-half).Seconds())
		memory, err := t.settledMemory(ctx)
		t.recordValue(name+"-memory", (memory-float64(meter.broker.Memory))/1024/float64(made))
		return cmp.Or(err, check())
	}
	return Row{
		Name: name, Run: run, Local: true, Fresh: true, Spoils: true, Long: true,
		Figures: []Figure{
			{Name: name, Title: title + ": making them", Unit: PerSecond},
			{Name: name + "-pace", Title: "… the second half's rate against the first's", Unit: Percent},
			{Name: name + "-memory", Title: "… memory for each", Unit: KiB},
		},
	}
}

func (t *Trial) adding(ctx context.Context, method func(index int) wire.Method) func(from, to int) error {
	return func(from, to int) error {
		return load.InParallel(ctx, t.node.Endpoint, to-from, func(conn *light.Conn, index int) error {
			return conn.Do(method(from + index))
		})
	}
}

func idleConnections(ctx context.Context, t *Trial, n int) (func(int, int) error, func() error, error) {
	conns := make([]*light.Conn, n) // They are cut when the row ends.
	add := func(from, to int) error {
		var group errgroup.Group
		group.SetLimit(32)
		for index := from; index < to; index++ {
			group.Go(func() (err error) {
				conns[index], err = light.Dial(ctx, t.node.Endpoint)
				return err
			})
		}
		return group.Wait()
	}
	return add, func() error { return conns[0].Close() }, nil
}

func durableQueues(ctx context.Context, t *Trial, _ int) (func(int, int) error, func() error, error) {
	prefix := load.UniqueName()
	name := func(index int) string { return fmt.Sprint(prefix, ".", index) }
	add := t.adding(ctx, func(index int) wire.Method { return &wire.QueueDeclare{Queue: name(index), Durable: true} })
	return add, func() error { return t.checkRoute(ctx, "", name(0), name(0)) }, nil
}

func topicBindings(ctx context.Context, t *Trial, _ int) (func(int, int) error, func() error, error) {
	layout, err := load.Declare(ctx, t.node.Endpoint, shape{Routing: load.Topic, Queues: 100})
	if err != nil {
		return nil, nil, err
	}
	add := t.adding(ctx, func(index int) wire.Method {
		return &wire.QueueBind{Queue: layout.Queue(index % layout.Queues), Exchange: layout.Name, RoutingKey: fmt.Sprintf("user.%d.*", index)}
	})
	return add, func() error { return t.checkRoute(ctx, layout.Name, "user.0.seen", layout.Queue(0)) }, nil
}

// checkRoute publishes one message and finds it in the queue.
func (t *Trial) checkRoute(ctx context.Context, exchange, key, queue string) error {
	conn, err := light.Dial(ctx, t.node.Endpoint)
	if err != nil {
		return err
	}
	defer conn.Abort()
	if err := conn.Do(&wire.ConfirmSelect{}); err != nil {
		return err
	}
	conn.Gather(light.NewRing(1, light.Message{Exchange: exchange, Key: key}), 0, new(light.Tally))
	if err := cmp.Or(conn.Flush(), conn.AwaitConfirms(0)); err != nil {
		return err
	}
	depth, err := load.Depth(ctx, t.node.Endpoint, queue)
	if err == nil && depth != 1 {
		return fmt.Errorf("a message to %s did not reach it", queue)
	}
	return cmp.Or(err, conn.Close())
}

// declareAndBind counts pairs of a new durable queue and its binding.
func declareAndBind() Row {
	const clients = 8
	figure := Figure{Name: "declare", Title: "durable declare and bind, 8 clients", Unit: PerSecond, Ratio: 5}
	row := single(figure, func(ctx context.Context, t *Trial) error {
		prefix := load.UniqueName()
		name := func(index int64) string { return fmt.Sprint(prefix, ".", index) }
		var taken atomic.Int64
		var stop atomic.Bool
		declare := func() error {
			conn, err := light.Dial(ctx, t.node.Endpoint)
			for err == nil && !stop.Load() {
				queue := name(taken.Add(1))
				err = conn.Do(&wire.QueueDeclare{Queue: queue, Durable: true}, &wire.QueueBind{Queue: queue, Exchange: "amq.direct", RoutingKey: queue})
			}
			if err != nil {
				return err
			}
			return conn.Close()
		}
		var group errgroup.Group
		for range clients {
			group.Go(declare)
		}
		err := cmp.Or(t.warmUp(ctx), t.repeat(func() (results.Reading, error) { return t.window(ctx, os.Getpid(), taken.Load) }))
		stop.Store(true)
		if err := cmp.Or(group.Wait(), err); err != nil {
			return err
		}
		last := name(taken.Load())
		if err := t.checkRoute(ctx, "amq.direct", last, last); err != nil || t.node.Daemon != nil {
			return err // A broker that was started here is thrown away with its queues.
		}
		return t.adding(ctx, func(index int) wire.Method { return &wire.QueueDelete{Queue: name(int64(index))} })(1, int(taken.Load())+1)
	})
	row.Spoils = true
	return row
}
