package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"sync"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/topology"
)

// mirror is a copy of the broker's objects that is kept up by reports, as the operator's is.
type mirror struct {
	last    control.Report
	objects map[control.ObjectID]control.Object
}

func (m *mirror) update(b *Broker) {
	m.last = must(b.Report(control.ReportRequest{Epoch: m.last.Epoch, Since: m.last.Revision}))
	if m.last.Full {
		m.objects = map[control.ObjectID]control.Object{}
	}
	for _, object := range m.last.Objects {
		if object.Quota != nil {
			object.Quota.Used.Storage = 0 // it is measured in the background
		}
		m.objects[object.ObjectID] = object
	}
	for _, id := range m.last.Gone {
		delete(m.objects, id)
	}
}

// Policies are applied in slices and reports are read in chunks, while everything else goes on.
func TestOverlappingChangesEndAsARestoreWouldHaveThem(t *testing.T) {
	r := newRestored(t)
	b := r.broker
	var workers, reporter sync.WaitGroup
	work := func(seed uint64, step func(s *Session, pick func(int) int)) {
		s, random := must(b.Connect(r.login, DefaultVHost, nil)), rand.New(rand.NewPCG(seed, 0))
		workers.Go(func() {
			for range 300 {
				step(s, random.IntN)
			}
		})
	}
	for seed := range uint64(2) {
		work(seed, func(_ *Session, pick func(int) int) {
			p := topology.Policy{
				VHost: []string{"", DefaultVHost}[pick(2)], Name: fmt.Sprint("p", pick(3)), Operator: pick(2) == 0, Priority: int64(pick(3)),
				Pattern: fmt.Sprint(pick(10)), Definition: wire.Table{number("max-length", int64(1000+pick(100)))},
			}
			deletes := pick(4) == 0
			must(b.Change(func(c *Change) (err error) {
				c.DryRun = pick(4) == 0
				if deletes {
					return c.DeletePolicy(p.VHost, p.Name, p.Operator)
				}
				_, err = c.PutPolicy(p, "")
				return err
			}))
		})
		work(seed+2, func(s *Session, pick func(int) int) {
			name := fmt.Sprint("q", pick(200))
			if pick(4) == 0 {
				must(s.DeleteQueue(name, false, false))
				return
			}
			must(s.DeclareQueue(QueueSpec{Name: name, Durable: true, Arguments: wire.Table{text(control.ManagedBy, "Queue/a/"+name), number("x-max-length", int64(1000+pick(100)))}}))
			batch := b.NewBatch()
			defer batch.Close()
			must(batch.Publish(s, message.Of(message.Envelope{Address: wire.NewAddress("", name), Properties: persistent}, nil)))
			batch.Commit()
		})
	}
	work(4, func(_ *Session, pick func(int) int) {
		deletes := pick(3) == 0
		must(b.Change(func(c *Change) error {
			if deletes {
				return c.DeleteVHost("other", false)
			}
			must(c.PutVHost("other", ""))
			_, err := c.DeclareQueue(must(c.VHost("other")), QueueSpec{Name: fmt.Sprint("q", pick(200)), Durable: true})
			return err
		}))
	})
	var followed, fresh, restarted mirror
	done := make(chan struct{})
	reporter.Go(func() {
		for !chans.Closed(done) {
			followed.update(b)
		}
	})
	workers.Wait()
	close(done)
	reporter.Wait()

	followed.update(b)
	fresh.update(b)
	if !reflect.DeepEqual(followed.objects, fresh.objects) {
		t.Error("the reports of changes do not add up to a full one")
	}
	next := r.restart()
	restarted.update(next.broker)
	withoutCounts := func(a, b control.Object) bool {
		a.Counts, b.Counts = nil, nil // this log keeps no messages for the next broker
		return reflect.DeepEqual(a, b)
	}
	if !maps.EqualFunc(fresh.objects, restarted.objects, withoutCounts) {
		t.Error("a restart changes settings, or what policies govern")
	}
	for name, q := range r.vhost.queues {
		if got, want := q.state.Settings().MaxLength, next.vhost.queues[name].state.Settings().MaxLength; got != want {
			t.Errorf("%s acts on a limit of %d, and not %d", name, got, want)
		}
	}
}
