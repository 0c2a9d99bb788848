package httpapi

import (
	"crypto/rand"
	"sync"
	"time"
)

const (
	sessionLifetime = 12 * time.Hour
	// maxSessions is for each user. One more ends the oldest.
	maxSessions = 32
)

type credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// session keeps the credentials, to check them with each request. So it ends
// with its user or its password, even one that is in a mounted Secret.
type session struct {
	credentials
	started time.Time
}

// sessions are the console's logins, by token.
type sessions struct {
	mu      sync.Mutex
	byToken map[string]session
}

func (s *sessions) start(c credentials) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken == nil {
		s.byToken = map[string]session{}
	}
	oldest, count := "", 0
	for token, other := range s.byToken {
		if time.Since(other.started) > sessionLifetime {
			delete(s.byToken, token)
		} else if other.Username == c.Username {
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
	s.byToken[token] = session{c, time.Now()}
	return token
}

func (s *sessions) find(token string) (credentials, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byToken[token]
	return found.credentials, ok && time.Since(found.started) <= sessionLifetime
}

func (s *sessions) end(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byToken, token)
}
