// Package slots bounds how many requests run at once, for each name.
package slots

import (
	"context"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

// Patience is how long a request waits for a slot.
const Patience = 30 * time.Second

// Pool has the same number of slots for each name. A name takes memory only while it is in use.
type Pool struct {
	size   int
	mu     sync.Mutex
	byName map[string]*semaphore
}

type semaphore struct {
	taken chan struct{}
	// users counts those who hold a slot or wait for one.
	users int
}

// New returns a pool with size slots for each name.
func New(size int) *Pool { return &Pool{size: size, byName: map[string]*semaphore{}} }

// Acquire waits for one of a name's slots. Unless it fails, the caller must call release.
func (p *Pool) Acquire(ctx context.Context, name string) (release func(), err error) {
	s := p.join(name)
	select {
	case s.taken <- struct{}{}:
		return func() {
			<-s.taken
			p.leave(name, s)
		}, nil
	case <-ctx.Done():
	case <-time.After(Patience):
	}
	p.leave(name, s)
	return nil, wire.Errorf(wire.ResourceError, "too many requests are under way")
}

func (p *Pool) join(name string) *semaphore {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.byName[name]
	if s == nil {
		s = &semaphore{taken: make(chan struct{}, p.size)}
		p.byName[name] = s
	}
	s.users++
	return s
}

func (p *Pool) leave(name string, s *semaphore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	if s.users == 0 {
		delete(p.byName, name)
	}
}

// Shared is some slots in all, of which each name may hold only a part.
type Shared struct{ all, each *Pool }

// NewShared returns so many slots in all, and so many at most for each name.
func NewShared(all, each int) *Shared { return &Shared{New(all), New(each)} }

// Acquire waits for a slot. Unless it fails, the caller must call release.
func (s *Shared) Acquire(ctx context.Context, name string) (release func(), err error) {
	releaseOwn, err := s.each.Acquire(ctx, name)
	if err != nil {
		return nil, err
	}
	releaseShared, err := s.all.Acquire(ctx, "")
	if err != nil {
		releaseOwn()
		return nil, err
	}
	return func() {
		releaseShared()
		releaseOwn()
	}, nil
}
