package amqp

import (
	"sync"
	"sync/atomic"
)

// sending bounds the large messages that are in outboxes. An outbox takes one
// message of any size, so many slow consumers could otherwise exhaust memory.
type sending struct {
	bytes atomic.Int64
	// mu guards waiting, and waking, which says that a goroutine is resuming them.
	mu      sync.Mutex
	waiting []*consumer
	waking  bool
}

func (s *Server) canSend() bool { return s.sending.bytes.Load() < s.broker.MemoryLimit()/4 }

// startSending makes room for a large message, or else has the consumer resumed when there is some.
func (s *Server) startSending(k *consumer, size int64) bool {
	s.sending.mu.Lock()
	defer s.sending.mu.Unlock()
	if !s.canSend() {
		s.sending.waiting = append(s.sending.waiting, k)
		return false
	}
	s.sending.bytes.Add(size)
	return true
}

// endSending gives room back. It may be called with any lock held.
func (s *Server) endSending(size int64) {
	if size == 0 {
		return
	}
	s.sending.mu.Lock()
	defer s.sending.mu.Unlock()
	if s.sending.bytes.Add(-size); len(s.sending.waiting) > 0 && !s.sending.waking {
		s.sending.waking = true
		go s.resumeSending()
	}
}

func (s *Server) resumeSending() {
	for {
		s.sending.mu.Lock()
		if len(s.sending.waiting) == 0 || !s.canSend() {
			s.sending.waking = false
			s.sending.mu.Unlock()
			return
		}
		k := s.sending.waiting[0]
		s.sending.waiting[0], s.sending.waiting = nil, s.sending.waiting[1:]
		s.sending.mu.Unlock()
		k.core.Resume()
	}
}
