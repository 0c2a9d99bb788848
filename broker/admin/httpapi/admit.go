package httpapi

import (
	"net/http"
	"sync"
	"time"
)

// maxRequests is how many of one user's requests run at once. Lists and messages
// take memory, and a user who asks for many must not hold up the others.
const maxRequests = 8

// turns are shared by the requests that wait for them or hold one.
type turns struct {
	slots   chan struct{}
	sharers int
}

// admission hands out turns, by name.
type admission struct {
	mu     sync.Mutex
	byName map[string]*turns
}

// admit makes a request wait for one of a name's turns, which it holds until it ends.
func (a *admission) admit(r *request, name string, limit int) error {
	a.mu.Lock()
	if a.byName == nil {
		a.byName = map[string]*turns{}
	}
	t := a.byName[name]
	if t == nil {
		t = &turns{slots: make(chan struct{}, limit)}
		a.byName[name] = t
	}
	t.sharers++
	a.mu.Unlock()
	r.cleanups = append(r.cleanups, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if t.sharers--; t.sharers == 0 {
			delete(a.byName, name)
		}
	})

	select {
	case t.slots <- struct{}{}:
		r.cleanups = append(r.cleanups, func() { <-t.slots })
		return nil
	case <-r.Context().Done():
	case <-time.After(transferTimeout / 2):
	}
	return &failure{http.StatusServiceUnavailable, "unavailable", "too many requests are under way"}
}
