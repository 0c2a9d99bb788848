package amqp

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Config returns what the server was made from.
func (s *Server) Config() Config { return s.config }

// Churn counts the connections and channels of this leadership.
type Churn struct {
	ConnectionsOpened, ConnectionsClosed, ChannelsOpened, ChannelsClosed int64
}

// Churn returns the running totals.
func (s *Server) Churn() Churn {
	// Closings are read first, so that they never outnumber the openings.
	n := &s.counters
	connectionsClosed, channelsClosed := n.connectionsClosed.Load(), n.channelsClosed.Load()
	return Churn{n.connectionsOpened.Load(), connectionsClosed, n.channelsOpened.Load(), channelsClosed}
}

// Sockets returns how many connections there are, with those in their handshake, and how many there may be.
func (s *Server) Sockets() (open, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections), s.maxConnections
}

// Connection is a handle on an open connection, for those who manage the broker.
// Only Channels and Close wait for the connection's reader.
type Connection struct{ c *connection }

// Connections returns the connections that are past their handshake, in no set order.
func (s *Server) Connections() []Connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := make([]Connection, 0, len(s.connections))
	for c := range s.connections {
		if c.listed.Load() {
			open = append(open, Connection{c})
		}
	}
	return open
}

// ConnectionInfo describes a connection.
type ConnectionInfo struct {
	Peer
	User, VHost, Mechanism   string
	Properties               wire.Table
	OpenedAt                 time.Time
	Heartbeat                time.Duration
	FrameMax, ChannelMax     int
	Channels                 int
	BytesReceived, BytesSent int64
	Blocked                  bool
}

// Name is the connection's two addresses, as RabbitMQ joins them.
func (p Peer) Name() string { return p.Addr + " -> " + p.LocalAddr }

// Info describes the connection as it is now.
func (h Connection) Info() ConnectionInfo {
	c := h.c
	return ConnectionInfo{
		Peer: c.peer, User: c.session.Login().Name, VHost: c.session.VHost(), Mechanism: c.hello.mechanism, Properties: c.hello.properties,
		OpenedAt: c.openedAt, Heartbeat: c.heartbeat, FrameMax: c.out.frameMax, ChannelMax: c.channelMax, Channels: int(c.channelCount.Load()),
		BytesReceived: c.bytesReceived.Load(), BytesSent: c.bytesSent.Load(), Blocked: c.blocked.Load(),
	}
}

// Close tells the client why, and has given back all that it held when it returns.
func (h Connection) Close(reason string) {
	h.c.act(func() { h.c.evict(wire.Errorf(wire.ConnectionForced, "%s", reason)) })
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Connection                Connection
	Number                    int
	Confirming, Transactional bool
	Prefetch, SharedPrefetch  int
	Unacked                   int
	Published, Acknowledged   int64
	Delivered                 int64
	consumers                 []*consumer
}

// Channels describes the connection's channels, in order.
func (h Connection) Channels() (infos []ChannelInfo) {
	h.c.act(func() {
		h.c.out.mu.Lock()
		defer h.c.out.mu.Unlock()
		for _, ch := range h.c.channels {
			infos = append(infos, ChannelInfo{
				Connection: h, Number: int(ch.id), Confirming: ch.confirming, Transactional: ch.tx != nil,
				Prefetch: ch.prefetch, SharedPrefetch: int(ch.sharedPrefetch.Load()), Unacked: ch.unacked.count,
				Published: ch.published, Acknowledged: ch.unacked.acknowledged, Delivered: int64(ch.unacked.lastTag),
				consumers: slices.Collect(maps.Values(ch.consumers)),
			})
		}
	})
	slices.SortFunc(infos, func(a, b ChannelInfo) int { return a.Number - b.Number })
	return infos
}

// ConsumerCount is the length of Consumers.
func (ch *ChannelInfo) ConsumerCount() int { return len(ch.consumers) }

// Consumers describes the channel's consumers, in order of tag.
func (ch *ChannelInfo) Consumers() []ConsumerInfo { return describeConsumers(ch.consumers) }

// ConsumersOf describes a queue's consumers, in order of tag.
func (s *Server) ConsumersOf(vhost, queue string) []ConsumerInfo {
	var consumers []*consumer
	for _, sink := range s.broker.Sinks(vhost, queue) {
		if k, ok := sink.(*consumer); ok {
			consumers = append(consumers, k)
		}
	}
	return describeConsumers(consumers)
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Connection Connection
	Channel    int
	Tag        string
	core.ConsumerSpec
	// Active is false while another is the queue's single active consumer.
	Active bool
	// Timeout is in milliseconds.
	Timeout int64
}

func describeConsumers(consumers []*consumer) []ConsumerInfo {
	infos := make([]ConsumerInfo, len(consumers))
	for i, k := range consumers {
		active, timeout := k.core.Status()
		infos[i] = ConsumerInfo{Connection{k.ch.c}, int(k.ch.id), k.tag, k.spec, active, timeout}
	}
	slices.SortStableFunc(infos, func(a, b ConsumerInfo) int { return cmp.Compare(a.Tag, b.Tag) })
	return infos
}
