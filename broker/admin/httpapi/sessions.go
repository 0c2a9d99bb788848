package httpapi

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/admin/manage"
)

const (
	sessionLifetime = 12 * time.Hour
	// maxSessions is for each user. One more ends the oldest.
	maxSessions = 32
)

// session is a login of the console. Each request checks that it still holds.
type session struct {
	caller *manage.Caller
	// local says that it began on this machine.
	local   bool
	started time.Time
}

// sessions are the console's logins, by token.
type sessions struct {
	mu      sync.Mutex
	byToken map[string]session
}

func (s *sessions) start(caller *manage.Caller, local bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken == nil {
		s.byToken = map[string]session{}
	}
	oldest, count := "", 0
	for token, other := range s.byToken {
		if time.Since(other.started) > sessionLifetime {
			delete(s.byToken, token)
		} else if other.caller.Name() == caller.Name() {
			count++
			if oldest == "" || other.started.Before(s.byToken[oldest].started) {
				oldest = token
			}
		}
	}
	if count >= maxSessions {
		delete(s.byToken, oldest)
	}
	token := rand.Text()
	s.byToken[token] = session{caller, local, time.Now()}
	return token
}

func (s *sessions) find(token string) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byToken[token]
	return found, ok && time.Since(found.started) <= sessionLifetime
}

func (s *sessions) end(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byToken, token)
}
