package amqp

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// Directory shows a leader the connections of every member. It lasts as long as its host.
type Directory struct {
	server *Server
	host   *session.Host
}

// NewDirectory is for the server of the member that leads.
func NewDirectory(server *Server, host *session.Host) *Directory { return &Directory{server, host} }

// Config returns what the server was made from.
func (d *Directory) Config() Config { return d.server.config }

// Churn counts the connections and channels of one leadership.
type Churn = session.Churn

// Churn returns the running totals.
func (d *Directory) Churn() Churn { return d.host.Churn() }

// Sockets returns how many connections the leader's member has, with those in their handshake, and how many it may have.
func (d *Directory) Sockets() (open, limit int) {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	return len(d.server.connections), d.server.maxConnections
}

// question is what a leader asks of another member, as JSON. With no sessions it is about all connections.
type question struct {
	Sessions []uint64 `json:"sessions,omitempty"`
	Channels bool     `json:"channels,omitempty"`
	Close    *string  `json:"close,omitempty"`
}

type findings struct {
	Connections []ConnectionInfo `json:"connections,omitempty"`
	// Between members, each connection's properties go here in AMQP's encoding, which is exact and far quicker than JSON.
	Properties [][]byte `json:"properties,omitempty"`
	// Channels are by session.
	Channels map[uint64][]ChannelState `json:"channels,omitempty"`
}

func (s *Server) inspect(q question) (found findings) {
	if len(q.Sessions) == 0 {
		for _, c := range s.open() {
			found.Connections = append(found.Connections, c.info())
		}
	}
	found.Channels = map[uint64][]ChannelState{}
	for _, id := range q.Sessions {
		switch c := s.find(id); {
		case c == nil:
		case q.Close != nil:
			c.closeFor(*q.Close)
		case q.Channels:
			found.Channels[id] = c.channelStates()
		default:
			found.Connections = append(found.Connections, c.info())
		}
	}
	return found
}

func (s *Server) answerLeader(data []byte) []byte {
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return nil
	}
	found := s.inspect(q)
	for i := range found.Connections {
		found.Properties = append(found.Properties, found.Connections[i].Properties.Raw())
		found.Connections[i].Properties = nil
	}
	reply, err := json.Marshal(found)
	if err != nil {
		s.config.Logger.Error("cannot describe the connections to the leader", "error", err)
	}
	return reply
}

// ask finds nothing if the member does not answer.
func (d *Directory) ask(member session.Peer, q question) (found findings) {
	if member.IsLeader() {
		return d.server.inspect(q)
	}
	data, _ := json.Marshal(q) //nolint:errchkjson // it holds only numbers, a boolean and a string
	_ = json.Unmarshal(member.Ask(data), &found)
	for i := range min(len(found.Connections), len(found.Properties)) {
		found.Connections[i].Properties = wire.RawTable(found.Properties[i]).Table()
	}
	return found
}

// Connection is a handle on an open connection, for those who manage the broker.
type Connection struct {
	directory *Directory
	member    session.Peer
	info      *ConnectionInfo
}

// Connections returns the connections that are past their handshake, in no set order.
func (d *Directory) Connections() (all []Connection) {
	for _, member := range append(d.host.Peers(), session.Peer{}) {
		infos := d.ask(member, question{}).Connections
		for i := range infos {
			all = append(all, Connection{d, member, &infos[i]})
		}
	}
	return all
}

// Info describes the connection as it was when the handle was made.
func (h Connection) Info() ConnectionInfo { return *h.info }

// Close tells the client why, and has given back all that it held when it returns.
func (h Connection) Close(reason string) {
	h.directory.ask(h.member, question{Sessions: []uint64{h.info.Session}, Close: &reason})
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Connection Connection
	ChannelState
}

// ChannelsOf describes the channels of some connections, in order. It asks each member once.
func ChannelsOf(connections ...Connection) (infos []ChannelInfo) {
	sessions := map[session.Peer][]uint64{}
	for _, h := range connections {
		sessions[h.member] = append(sessions[h.member], h.info.Session)
	}
	states := map[uint64][]ChannelState{}
	for member, ids := range sessions {
		maps.Copy(states, connections[0].directory.ask(member, question{Sessions: ids, Channels: true}).Channels)
	}
	for _, h := range connections {
		for _, state := range states[h.info.Session] {
			infos = append(infos, ChannelInfo{h, state})
		}
	}
	return infos
}

// ConsumerCount is the length of Consumers.
func (ch *ChannelInfo) ConsumerCount() int { return ch.ChannelState.ConsumerCount }

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Connection Connection
	session.ConsumerInfo
}

// Consumers describes the channel's consumers, in order of tag.
func (ch *ChannelInfo) Consumers() (infos []ConsumerInfo) {
	for _, consumer := range ch.Connection.directory.host.ConsumersOn(ch.Connection.info.Session, ch.Number) {
		infos = append(infos, ConsumerInfo{ch.Connection, consumer})
	}
	return infos
}

// ConsumersOf describes a queue's consumers, in order of tag.
func (d *Directory) ConsumersOf(vhost, queue string) (infos []ConsumerInfo) {
	consumers := d.host.ConsumersOf(vhost, queue)
	sessions := map[session.Peer][]uint64{}
	for _, consumer := range consumers {
		sessions[consumer.Member] = append(sessions[consumer.Member], consumer.Session)
	}
	connections := map[uint64]*ConnectionInfo{}
	for member, ids := range sessions {
		slices.Sort(ids)
		found := d.ask(member, question{Sessions: slices.Compact(ids)}).Connections
		for i := range found {
			connections[found[i].Session] = &found[i]
		}
	}
	for _, consumer := range consumers {
		if info := connections[consumer.Session]; info != nil {
			infos = append(infos, ConsumerInfo{Connection{d, consumer.Member, info}, consumer})
		}
	}
	return infos
}
