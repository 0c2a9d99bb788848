package load

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

type publisher struct {
	*Session
	conn *light.Conn
	ring *light.Ring
	sent light.Tally
}

// Publish starts the shape's publishers, as fast as they can go.
func (s *Session) Publish(endpoint light.Endpoint) error {
	return s.startPublishers(endpoint, func(p *publisher) (bool, error) {
		n, err := p.send(p.ring.Room(), p.nextStamp(p.ring.Room()))
		return n > 0, err
	})
}

// PublishAt starts publishers that together keep to a rate, in a burst each millisecond, and
// returns where the time to each delivery is gathered. That time counts from when the
// message was due, so a broker that holds the publisher up is charged for it.
// It must come before Consume.
func (s *Session) PublishAt(endpoint light.Endpoint, perSecond float64) (*Latencies, error) {
	s.latencies = &Latencies{}
	start := time.Since(s.began)
	perMillisecond := perSecond / 1000 / float64(s.Publishers)
	return s.latencies, s.startPublishers(endpoint, func(p *publisher) (bool, error) {
		tick := int64(float64(p.sent.Count) / perMillisecond)
		due := start + time.Duration(tick)*time.Millisecond
		sleepUntil(s.began.Add(due))
		burst := max(1, int64(float64(tick+1)*perMillisecond)-p.sent.Count)
		n, err := p.send(int(burst), uint64(due))
		return n > 0, err
	})
}

// sleepUntil leaves the end of the wait to the kernel. Go's timers are up to a millisecond late, which would be charged to the broker.
func sleepUntil(due time.Time) {
	time.Sleep(time.Until(due) - 2*time.Millisecond)
	for left := time.Until(due); left > 0; left = time.Until(due) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(left.Nanoseconds()))) // A signal only ends it early.
	}
}

// PublishByConnection starts publishers that open a connection for each message.
func (s *Session) PublishByConnection(endpoint light.Endpoint) error {
	for index := range s.Publishers {
		ring := light.NewRing(1, s.Messages(index)...)
		s.goPublish(func() error {
			for s.ledger.reserve(1) > 0 {
				p, err := s.newPublisher(endpoint, ring)
				if err != nil {
					return err
				}
				if err := p.conn.Publish(ring, 1, s.nextStamp(1), &p.sent); err != nil {
					return err
				}
				if err := p.close(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return nil
}

// startPublishers connects all publishers, and then has each repeat step while it returns true.
func (s *Session) startPublishers(endpoint light.Endpoint, step func(*publisher) (bool, error)) error {
	publishers := make([]*publisher, s.Publishers)
	for index := range publishers {
		var err error
		if publishers[index], err = s.newPublisher(endpoint, light.NewRing(s.batch(), s.Messages(index)...)); err != nil {
			return err
		}
	}
	for _, p := range publishers {
		s.goPublish(func() error {
			for {
				if more, err := step(p); err != nil {
					return err
				} else if !more {
					return p.close()
				}
			}
		})
	}
	return nil
}

func (s *Session) newPublisher(endpoint light.Endpoint, ring *light.Ring) (*publisher, error) {
	conn, err := light.Dial(s.ctx, endpoint)
	if err != nil {
		return nil, err
	}
	if s.Window > 0 {
		err = conn.Do(&wire.ConfirmSelect{})
	} else if s.Transaction > 0 {
		err = conn.Do(&wire.TxSelect{})
	}
	return &publisher{Session: s, conn: conn, ring: ring}, err
}

// send makes one write of up to n messages, and returns how many. 0 means that publishing is over.
func (p *publisher) send(n int, stamp uint64) (int, error) {
	n = min(n, p.ring.Room())
	if p.Window > 0 {
		if err := p.conn.AwaitConfirms(p.Window - 1); err != nil {
			return 0, err
		}
		n = min(n, p.Window-p.conn.Unconfirmed())
	}
	n = p.ledger.reserve(n)
	if n == 0 {
		return 0, nil
	}
	if err := p.conn.Publish(p.ring, n, stamp, &p.sent); err != nil {
		return 0, err
	}
	if p.Transaction > 0 {
		return n, p.conn.Do(&wire.TxCommit{})
	}
	return n, nil
}

func (p *publisher) close() error {
	p.ledger.published(p.sent)
	if p.Window > 0 {
		if err := p.conn.AwaitConfirms(0); err != nil {
			return err
		}
	}
	return p.conn.Close()
}
