package node

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// idleConnections makes room on a full HTTP port by closing the connection that
// has gone longest without a request. Otherwise a client that leaks connections
// would keep out the health probes, and have the node restarted.
type idleConnections struct {
	limit int

	mu   sync.Mutex
	open int
	idle []net.Conn // oldest first
}

// track is an http.Server's ConnState.
func (c *idleConnections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.idle, conn); i >= 0 {
		c.idle = slices.Delete(c.idle, i, i+1)
	}
	switch state {
	case http.StateClosed, http.StateHijacked:
		c.open--
		return
	case http.StateActive:
		return
	case http.StateNew:
		c.open++
	case http.StateIdle:
	}
	if c.open >= c.limit && len(c.idle) > 0 {
		go c.idle[0].Close() // Closing TLS may wait for the client.
		c.idle = slices.Delete(c.idle, 0, 1)
	}
	c.idle = append(c.idle, conn)
}
