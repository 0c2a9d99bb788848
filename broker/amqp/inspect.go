package amqp

import (
	"maps"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// ConnectionInfo describes a connection.
type ConnectionInfo struct {
	Peer
	// Session is the id of its session.
	Session uint64
	// Node is the member that holds its socket.
	Node                     string
	User, VHost, Mechanism   string
	Properties               wire.Table
	OpenedAt                 time.Time
	Heartbeat                time.Duration
	FrameMax, ChannelMax     int
	Channels, Unacked        int
	BytesReceived, BytesSent int64
	Blocked                  bool
}

// Name is the connection's two addresses, as RabbitMQ joins them.
func (p Peer) Name() string { return p.Addr + " -> " + p.LocalAddr }

// ChannelState describes a channel, as its own member knows it.
type ChannelState struct {
	session.ChannelInfo
	Number, Prefetch                          int
	Published, Confirmed, Returned, EmptyGets int64
}

// open returns the connections that are past their handshake, in no set order.
func (s *Server) open() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.bySession))
}

// find returns the open connection with a session, or nil.
func (s *Server) find(session uint64) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bySession[session]
}

func (c *connection) info() ConnectionInfo {
	return ConnectionInfo{
		Peer: c.peer, Session: c.session.ID(), Node: c.server.config.Node, User: c.user, VHost: c.vhost, Mechanism: c.client.mechanism, Properties: c.client.properties,
		OpenedAt: c.openedAt, Heartbeat: c.heartbeat, FrameMax: c.out.frameMax, ChannelMax: c.channelMax, Channels: int(c.channelCount.Load()),
		BytesReceived: c.bytesReceived.Load(), BytesSent: c.bytesSent.Load(), Blocked: c.blocked.Load(), Unacked: c.session.Unacked(),
	}
}

// channelStates describes the connection's channels, in order.
func (c *connection) channelStates() (states []ChannelState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		state := ChannelState{ChannelInfo: ch.session.Info(), Number: int(ch.id), Prefetch: ch.prefetch, Published: ch.published, EmptyGets: ch.emptyGets}
		c.out.mu.Lock()
		state.Confirmed, state.Returned = int64(ch.confirmed), ch.returned
		c.out.mu.Unlock()
		states = append(states, state)
	}
	slices.SortFunc(states, func(a, b ChannelState) int { return a.Number - b.Number })
	return states
}

// closeFor tells the client why, and returns when it has given back all that it held.
func (c *connection) closeFor(reason string) {
	c.evict(wire.Errorf(wire.ConnectionForced, "%s", reason), session.ByBroker)
	select {
	case <-c.session.Ended():
	case <-time.After(closeTimeout):
	}
}
