package amqp

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// Clients are let go this far apart, or closer if that would take longer than maxDrainSpread.
	drainInterval  = 5 * time.Millisecond
	maxDrainSpread = 10 * time.Second
	// ackGrace is how long a client has to settle its deliveries, and then the leader to answer its requests.
	ackGrace = time.Second
	// publishGrace is how long after connection.close its publishes are still stored, unless it answers first.
	publishGrace = 2 * time.Second
)

// Drain lets every client go with code 320, at as little cost to it as can be, and refuses new ones.
// Gradually is for when there are other members, which they would otherwise all reach at once.
func (s *Server) Drain(reason string, gradually bool) {
	s.mu.Lock()
	s.stopped = true
	open := slices.Collect(maps.Values(s.bySession))
	s.mu.Unlock()
	var interval time.Duration
	if gradually {
		interval = min(drainInterval, maxDrainSpread/time.Duration(len(open)+1))
	}
	var leaving sync.WaitGroup
	began := time.Now()
	for i, c := range open {
		time.Sleep(time.Until(began.Add(time.Duration(i) * interval)))
		leaving.Go(func() { c.letGo(closeMethod(session.Forced(reason), 0)) })
	}
	leaving.Wait()
	s.Shutdown(reason)
}

// letGo returns when the session has ended, or the client's time is up.
func (c *connection) letGo(reason *wire.ConnectionClose) {
	<-c.opened
	deadline := time.Now().Add(ackGrace)
	if c.halt(func() {}) {
		for c.session.HoldsDeliveries() && time.Now().Before(deadline) && !chans.Closed(c.session.Ended()) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	// This one follows the confirms of all that has been read, and stops any consumer that has started meanwhile.
	c.halt(func() {
		c.leaving = true
		c.logger().Info("closing the connection", "code", int(reason.Code), "reason", reason.Text)
	})
	// The connection goes on serving, with its answers dropped, since what is on its way cannot be called back.
	if c.out.seal(reason, false) {
		c.writer.wake()
	}
	select {
	case <-c.session.Ended():
	case <-time.After(publishGrace):
		c.drop()
	}
}

// halt runs a function with the connection locked, and stops its consumers. It reports whether the leader has answered in time.
func (c *connection) halt(first func()) bool {
	halted := make(chan struct{})
	// On the leader a request is applied by whoever sends it, who may be kept waiting by the disk.
	go c.act(func() {
		first()
		c.applySettlements()
		c.session.Halt(func(session.Result) { close(halted) })
		c.submit()
	})
	select {
	case <-halted:
		return true
	case <-c.session.Ended():
	case <-time.After(ackGrace):
	}
	return false
}

// cause is who is ending the connection, when it is the client that takes the last step.
func (c *connection) cause() session.Cause {
	if c.leaving {
		return session.ByNode
	}
	return session.ByClient
}
