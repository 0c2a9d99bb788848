// Package workers runs background jobs on a bounded number of goroutines. Groups take
// turns, and so do the jobs within a group, so a group with much to do delays no other for long.
package workers

import (
	"sync"

	"github.com/warren-mq/warren/broker/internal/ring"
)

// Runner does a job in steps. One that has more to do submits its job again.
type Runner interface {
	// Step does a bounded amount of work.
	Step()
}

// Job is a Runner's place in a pool. It is never run by two goroutines at once.
type Job struct {
	runner Runner
	// wanted says that it is to run, after the step under way if it is running.
	wanted, running bool
}

// Pool has no goroutine while it has nothing to do. Its groups are named by values of K.
type Pool[K comparable] struct {
	mu sync.Mutex
	// spare is how many more goroutines may be started.
	spare  int
	groups map[K]*group[K]
	// order lists the groups that have jobs, the next to be served first.
	order ring.Ring[*group[K]]

	groupRings ring.Pool[*group[K]]
	jobRings   ring.Pool[*Job]
}

type group[K comparable] struct {
	key  K
	jobs ring.Ring[*Job]
}

// New returns a pool that runs at most that many steps at once.
func New[K comparable](size int) *Pool[K] {
	return &Pool[K]{spare: size, groups: map[K]*group[K]{}}
}

// Submit sees to it that a step of the runner begins after this call. It never waits for one.
// A job must always be given with the same key and runner.
func (p *Pool[K]) Submit(key K, job *Job, runner Runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if job.wanted {
		return
	}
	job.runner, job.wanted = runner, true
	if job.running {
		return
	}
	p.enqueue(key, job)
	if p.spare > 0 {
		p.spare--
		go p.work()
	}
}

func (p *Pool[K]) enqueue(key K, job *Job) {
	g := p.groups[key]
	if g == nil {
		g = &group[K]{key: key}
		p.groups[key] = g
		p.order.PushBack(&p.groupRings, g)
	}
	g.jobs.PushBack(&p.jobRings, job)
}

func (p *Pool[K]) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.order.Len() > 0 {
		g := p.order.PopFront()
		job := g.jobs.PopFront()
		if g.jobs.Len() > 0 {
			p.order.PushBack(&p.groupRings, g)
		} else {
			delete(p.groups, g.key)
		}
		job.wanted, job.running = false, true
		runner := job.runner
		p.mu.Unlock()
		runner.Step()
		p.mu.Lock()
		job.running = false
		if job.wanted {
			p.enqueue(g.key, job)
		}
	}
	p.spare++
}
