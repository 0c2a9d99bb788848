package amqp

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// sending bounds the large messages that are in outboxes. An outbox takes one
// message of any size, so many slow consumers could otherwise exhaust memory.
type sending struct {
	bytes   atomic.Int64
	mu      sync.Mutex
	waiting []*consumer
	// waking says that a goroutine is resuming those, and watching that evictStuck is due.
	waking, watching bool
}

// sendTimeout is how long a client that does not read may keep room that others wait for.
// RabbitMQ allows as long, whether or not anyone waits.
const sendTimeout = 30 * time.Second

func (s *Server) canSend() bool { return s.sending.bytes.Load() < s.broker.MemoryLimit()/4 }

// startSending makes room for a large message, or else has the consumer resumed when there is some.
func (s *Server) startSending(k *consumer, size int64) bool {
	s.sending.mu.Lock()
	defer s.sending.mu.Unlock()
	if !s.canSend() {
		s.sending.waiting = append(s.sending.waiting, k)
		s.watchSending()
		return false
	}
	k.ch.c.large.Add(size)
	s.sending.bytes.Add(size)
	return true
}

// watchSending needs sending.mu.
func (s *Server) watchSending() {
	if !s.sending.watching {
		s.sending.watching = true
		time.AfterFunc(time.Second, s.evictStuck)
	}
}

// evictStuck drops the connections that are in the way of waiting consumers.
func (s *Server) evictStuck() {
	s.sending.mu.Lock()
	s.sending.watching = false
	wanted := slices.ContainsFunc(s.sending.waiting, func(k *consumer) bool { return k.ch.c.listed.Load() })
	if wanted {
		s.watchSending()
	}
	s.sending.mu.Unlock()
	if !wanted {
		return
	}
	for _, listed := range s.Connections() {
		if c := listed.c; c.large.Load() > 0 && c.writer.stuck(sendTimeout) {
			c.logger.Warn("closing the connection", "reason", "the client has stopped reading large messages, and other consumers wait for their memory")
			c.drop()
		}
	}
}

// endSending gives room back. It may be called with any lock held.
func (c *connection) endSending(size int64) {
	if size == 0 {
		return
	}
	c.large.Add(-size)
	s := c.server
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
