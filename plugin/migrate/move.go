package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/shovel"
)

const (
	// workers is how many queues are emptied at once.
	workers = 8
	// passes is how often the queues are gone through, since one may fill from another as its messages expire.
	passes = 3
	// memory is shared out among the shovels that run at once, though each gets minMemory.
	memory, minMemory = workers * shovel.DefaultMemory, 64 << 10
	// maxFollowed bounds the queues that keep a shovel, and so a connection to each broker. Any others are emptied in turns.
	maxFollowed = 250
	// maxEmptying bounds the shovels that empty a queue, most of which are then waiting for the destination.
	maxEmptying = 250
	// tick is how often a shovel is looked at, and the least pause between turns.
	tick          = 250 * time.Millisecond
	maxCountPause = 5 * time.Second
	// rateWindow is about how far back the rate looks.
	rateWindow = 5 * time.Second
)

// Progress is the state of the move at one moment.
type Progress struct {
	Moved, Left int64
	// Rate is messages a second.
	Rate float64
	// Troubles say, a queue or a definition each, why messages do not move.
	Troubles []string
}

// Mover moves the messages of a plan.
type Mover struct {
	*Migration
	plan *Plan
	// working and emptying are semaphores of the size of workers and of maxEmptying.
	working, emptying chan struct{}
	shovels           sync.WaitGroup

	// mu guards what follows, and the plan's queues and their counts.
	mu       sync.Mutex
	running  map[*Queue]*shovel.Shovel
	free     int64
	followed int
	// troubles are those of looking for what the source has gained.
	troubles []string
	// samples are the totals that Progress has lately seen.
	samples []sample
}

type sample struct {
	time  time.Time
	moved int64
}

// NewMover is for a plan that has been imported.
func (m *Migration) NewMover(plan *Plan) *Mover {
	return &Mover{
		Migration: m, plan: plan, running: map[*Queue]*shovel.Shovel{}, free: memory,
		working: make(chan struct{}, workers), emptying: make(chan struct{}, maxEmptying),
	}
}

// Drain returns when every queue has been empty or deleted, or ctx has ended.
func (m *Mover) Drain(ctx context.Context) {
	for range passes {
		m.emptyEach(ctx)
		m.shovels.Wait()
		// If this fails, so does the comparison, which then says why.
		if m.recount(ctx) != nil || m.Progress().Left == 0 {
			return
		}
	}
}

// Follow moves every queue's messages as they come, and takes in the queues that the source gains, until ctx ends.
func (m *Mover) Follow(ctx context.Context) {
	defer m.shovels.Wait()
	m.shovels.Go(func() { m.adoptUntil(ctx) })
	for ctx.Err() == nil {
		began := time.Now()
		_ = m.recount(ctx) // The shovels say if the source is out of reach.
		counting := time.Since(began)
		m.followEach(ctx)
		m.emptyEach(ctx)
		// Counting thousands of queues must not keep the source busy.
		pause(ctx, min(tick+4*counting, maxCountPause))
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// idle returns the queues that the source has, and that have no shovel.
func (m *Mover) idle() (queues []*Queue, all int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.plan.Queues), func(q *Queue) bool { return q.deleted || m.running[q] != nil }), len(m.plan.Queues)
}

func (m *Mover) recount(ctx context.Context) error {
	queues, _ := m.idle()
	return m.countLeft(ctx, queues, func(q *Queue, ready int64) {
		m.mu.Lock()
		defer m.mu.Unlock()
		q.Left = ready
	})
}

// followEach gives queues a shovel for good. If there are too many for that, it goes to those that have filled again.
func (m *Mover) followEach(ctx context.Context) {
	queues, all := m.idle()
	for _, q := range queues {
		m.mu.Lock()
		chosen := m.followed < maxFollowed && (all <= maxFollowed || q.Moved > 0 && q.Left > 0)
		if chosen {
			m.followed++
		}
		m.mu.Unlock()
		if !chosen {
			continue
		}
		m.start(ctx, q, false, memory/2/int64(min(all, maxFollowed)), func() {}, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.followed--
		})
		// So many logins at once would time out.
		pause(ctx, 2*time.Millisecond)
	}
}

// emptyEach returns once each queue that has messages has been given a shovel. One that must wait gives its worker to
// the next queue, but goes on. To give its messages back would count towards the source's delivery limit.
func (m *Mover) emptyEach(ctx context.Context) {
	queues, _ := m.idle()
	for _, q := range queues {
		if q.Left == 0 {
			continue
		}
		m.emptying <- struct{}{}
		m.working <- struct{}{}
		yield := sync.OnceFunc(func() { <-m.working })
		m.start(ctx, q, true, shovel.DefaultMemory, yield, func() {
			yield()
			<-m.emptying
		})
	}
}

// start runs a shovel with up to that much memory. It calls waiting whenever the shovel is refused, and ended at the end.
func (m *Mover) start(ctx context.Context, q *Queue, untilEmpty bool, wanted int64, waiting, ended func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	share := max(min(wanted, shovel.DefaultMemory, m.free/2), minMemory)
	route := shovel.Route{From: q.source(), To: shovel.Destination{Queue: q.Name}, UntilEmpty: untilEmpty}
	s := shovel.New(route, shovel.Options{From: m.From.in(q.VHost), To: m.To.in(q.VHost), Name: connectionName, Memory: share})
	m.running[q], m.free = s, m.free-share
	m.shovels.Go(func() {
		defer ended()
		supervise(ctx, s, waiting)
		status := s.Status()

		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.running, q)
		m.free += share
		q.Moved, q.Left = q.counts(status)
		if status.Missing {
			q.deleted, q.Left = true, 0
		}
	})
}

// supervise runs a shovel until it is done, or its queue has been deleted at the source.
func supervise(ctx context.Context, s *shovel.Shovel, waiting func()) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ; ctx.Err() == nil; pause(ctx, tick) {
			switch status := s.Status(); {
			case status.Missing:
				stop()
			case status.State == shovel.Waiting:
				waiting()
			}
		}
	}()
	s.Run(ctx)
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
	p.Troubles = slices.Clone(m.troubles)
	for _, q := range m.plan.Queues {
		var status shovel.Status
		if s := m.running[q]; s != nil {
			status = s.Status()
		}
		moved, left := q.counts(status)
		p.Moved, p.Left = p.Moved+moved, p.Left+left
		if status.Reason != "" && !status.Missing {
			p.Troubles = append(p.Troubles, fmt.Sprintf("queue %q in vhost %q: %s", q.Name, q.VHost, status.Reason))
		}
	}
	slices.Sort(p.Troubles)
	p.Rate = m.rate(sample{time.Now(), p.Moved})
	return p
}

// rate goes by the total, since the shovel of a short queue ends before it has a rate of its own.
func (m *Mover) rate(now sample) float64 {
	if len(m.samples) == 0 || now.time.Sub(m.samples[len(m.samples)-1].time) >= tick {
		m.samples = append(m.samples, now)
	}
	for len(m.samples) > 2 && now.time.Sub(m.samples[0].time) > rateWindow {
		m.samples = m.samples[1:]
	}
	return float64(now.moved-m.samples[0].moved) / max(now.time.Sub(m.samples[0].time), tick).Seconds()
}
