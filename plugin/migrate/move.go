package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/shovel"
)

const (
	// workers is how many queues move at once.
	workers = 8
	// passes is how often the queues are gone through, since one may fill from another as its messages expire.
	passes = 3
	// memory is shared out among the shovels that run at once.
	memory = workers * shovel.DefaultMemory
	// MaxFollowed bounds the queues that are followed, each of which takes a connection to both brokers.
	MaxFollowed = 2000
)

// Progress is the state of the move at one moment.
type Progress struct {
	Moved, Left int64
	// Rate is messages a second.
	Rate float64
	// Troubles say, a queue each, why messages do not move.
	Troubles []string
}

// Mover moves the messages of a plan.
type Mover struct {
	*Migration
	plan *Plan

	// mu guards running, and the counts in the plan.
	mu      sync.Mutex
	running map[*Queue]*shovel.Shovel
}

// NewMover is for a plan that has been imported.
func (m *Migration) NewMover(plan *Plan) *Mover {
	return &Mover{Migration: m, plan: plan, running: map[*Queue]*shovel.Shovel{}}
}

// Drain returns when every queue has been empty, or ctx has ended.
func (m *Mover) Drain(ctx context.Context) {
	for range passes {
		var group errgroup.Group
		group.SetLimit(workers)
		for _, q := range m.plan.Queues {
			if q.Left > 0 {
				group.Go(func() error {
					m.run(ctx, q, true, shovel.DefaultMemory)
					return nil
				})
			}
		}
		_ = group.Wait() // A shovel does not fail.
		// If this fails, so does the comparison, which then says why.
		err := count(ctx, m.From, m.plan.Queues, func(q *Queue, ready int64) {
			m.mu.Lock()
			defer m.mu.Unlock()
			q.Left = ready
		})
		if err != nil || m.Progress().Left == 0 {
			return
		}
	}
}

// Follow moves every queue's messages as they come, until ctx ends.
func (m *Mover) Follow(ctx context.Context) {
	var group sync.WaitGroup
	share := min(memory/int64(max(len(m.plan.Queues), 1)), shovel.DefaultMemory)
	for _, q := range m.plan.Queues {
		group.Go(func() { m.run(ctx, q, false, share) })
		// So many logins at once would time out.
		time.Sleep(2 * time.Millisecond)
	}
	<-ctx.Done()
	group.Wait()
}

func (m *Mover) run(ctx context.Context, q *Queue, untilEmpty bool, memory int64) {
	route := shovel.Route{From: shovel.Source{Queue: q.Name}, To: shovel.Destination{Queue: q.Name}, UntilEmpty: untilEmpty}
	s := shovel.New(route, shovel.Options{From: m.From.in(q.VHost), To: m.To.in(q.VHost), Name: connectionName, Memory: memory})
	m.mu.Lock()
	m.running[q] = s
	m.mu.Unlock()
	s.Run(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, q)
	q.Moved, q.Left = q.counts(s.Status())
}

// counts adds the work of a queue's shovel to that of earlier ones.
func (q *Queue) counts(status shovel.Status) (moved, left int64) {
	if !status.Counted {
		return q.Moved + status.Moved, max(q.Left-status.Moved, 0)
	}
	return q.Moved + status.Moved, status.Left
}

// Progress is safe to call at any time.
func (m *Mover) Progress() (p Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.plan.Queues {
		var status shovel.Status
		if s := m.running[q]; s != nil {
			status = s.Status()
		}
		moved, left := q.counts(status)
		p.Moved, p.Left, p.Rate = p.Moved+moved, p.Left+left, p.Rate+status.Rate
		if status.Reason != "" {
			p.Troubles = append(p.Troubles, fmt.Sprintf("queue %q in vhost %q: %s", q.Name, q.VHost, status.Reason))
		}
	}
	slices.Sort(p.Troubles)
	return p
}
