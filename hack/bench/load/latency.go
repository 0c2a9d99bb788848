package load

import (
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/hack/bench/light"
)

// Latencies gathers times.
type Latencies struct {
	mu    sync.Mutex
	times []time.Duration
}

// Add notes one time.
func (l *Latencies) Add(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.times = append(l.times, d)
}

// Take returns the times so far and forgets them.
func (l *Latencies) Take() []time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	times := l.times
	l.times = make([]time.Duration, 0, cap(times))
	return times
}

// Quantile is the time that the given share of times do not exceed. There must be at least one.
func Quantile(times []time.Duration, share float64) time.Duration {
	slices.Sort(times)
	return times[min(len(times)-1, int(share*float64(len(times))))]
}

// OneAtATime starts a publisher and a consumer that pass one message at a time. Each is timed
// from its write until it has been delivered and, if the shape has confirms, confirmed too.
func (s *Session) OneAtATime(endpoint light.Endpoint) (*Latencies, error) {
	c, err := s.newConsumer(endpoint, 0)
	if err != nil {
		return nil, err
	}
	p, err := s.newPublisher(endpoint, light.NewRing(1, s.Messages(0)...))
	if err != nil {
		return nil, err
	}
	latencies := &Latencies{}
	s.goPublish(func() error {
		for s.ledger.reserve(1) > 0 {
			began := time.Now()
			err := p.conn.Publish(p.ring, 1, s.nextStamp(1), &p.sent)
			for err == nil && c.got.Count == 0 {
				err = c.conn.Poll()
			}
			if err == nil && s.Window > 0 {
				err = p.conn.AwaitConfirms(0)
			}
			if err != nil {
				return err
			}
			latencies.Add(time.Since(began))
			c.report()
		}
		if err := p.close(); err != nil {
			return err
		}
		return c.conn.Close()
	})
	return latencies, nil
}
