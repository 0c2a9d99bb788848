package testcluster

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	grouped = "grouped"
	// groupHeader has a key, of which each publisher has groupsEach.
	groupHeader = "key"
	groupsEach  = 16
)

func (id messageID) group() uint32 { return id.publisher*groupsEach + id.seq%groupsEach }

// groupWatch judges deliveries to competing consumers. A consumer may come to a delivery long after its connection
// has ended, so it goes only by what must have happened first.
type groupWatch struct {
	clock int
	// latest is the newest message that each group has shown.
	latest       map[uint32]messageID
	acknowledged map[messageID]bool
	// overtaken says when, by the clock, and to whom the next of a message's group was first delivered.
	overtaken map[messageID]overtaking
}

type overtaking struct{ at, consumer int }

func newGroupWatch() *groupWatch {
	return &groupWatch{latest: map[uint32]messageID{}, acknowledged: map[messageID]bool{}, overtaken: map[messageID]overtaking{}}
}

// tick returns a new time. A consumer is known by the time before it started.
func (g *groupWatch) tick() int {
	g.clock++
	return g.clock
}

// see takes a delivery, and says whether it is the message's first, and which promise it breaks if any.
func (g *groupWatch) see(id messageID, consumer int) (first bool, violation string) {
	if by, over := g.overtaken[id]; over {
		if by.consumer == consumer || by.at < consumer {
			return false, fmt.Sprintf("back after its successor: %v", id)
		}
		return false, ""
	}
	previous, started := g.latest[id.group()]
	if started && previous == id {
		return false, ""
	}
	g.latest[id.group()] = id
	if !started {
		return true, ""
	}
	g.overtaken[previous] = overtaking{g.tick(), consumer}
	if !g.acknowledged[previous] {
		return true, fmt.Sprintf("two of a group at once: %v and %v", previous, id)
	}
	return true, ""
}

// startGroups adds a grouped queue with competing consumers, which have some messages retried.
func (w *Workload) startGroups() {
	AcrossLeaders(w.Cluster.TB, w.Cluster.Members, func(setup *Client) error {
		return setup.declareBound(fanout, grouped, amqp.Table{
			"x-group-by": "header:" + groupHeader, "x-delayed-retry-type": "failed", "x-delayed-retry-min": (delay / 3).Milliseconds(),
		})
	})
	w.queues[grouped] = promises{publishers: fanoutPublishers, byGroup: true}
	w.flowing = append(w.flowing, grouped)
	watch := newGroupWatch()
	for range 3 {
		w.KeepRunning(func(c *Client, _ int) { w.consumeGrouped(c, watch) })
	}
}

func (w *Workload) consumeGrouped(c *Client, watch *groupWatch) {
	var consumer int
	w.Record(func() { consumer = watch.tick() })
	if c.Qos(groupsEach, 0, false) != nil {
		return
	}
	deliveries, err := c.Consume(grouped, "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for d := range deliveries {
		got := received(d.Body, d.Redelivered, consumer)
		// One in 40 is retried after a delay, and one in 40 is requeued at once.
		fails, returns := d.DeliveryTag%40 == 10, d.DeliveryTag%40 == 30
		w.Record(func() {
			first, violation := watch.see(got.id, consumer)
			if first {
				w.delivered[grouped] = append(w.delivered[grouped], got)
			}
			if violation != "" {
				w.failures = append(w.failures, violation+" in "+grouped)
			}
			watch.acknowledged[got.id] = watch.acknowledged[got.id] || !fails && !returns
		})
		// If the connection has ended, so do the deliveries.
		switch {
		case fails:
			_ = d.Reject(true)
		case returns:
			_ = d.Nack(false, true)
		default:
			_ = d.Ack(false)
		}
	}
}
