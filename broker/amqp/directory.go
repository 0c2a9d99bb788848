package amqp

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/session"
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

// question is what a leader asks of another member, as JSON. With no session it is about all connections.
type question struct {
	Session  uint64  `json:"session,omitempty"`
	Channels bool    `json:"channels,omitempty"`
	Close    *string `json:"close,omitempty"`
}

type findings struct {
	Connections []ConnectionInfo `json:"connections,omitempty"`
	Channels    []ChannelState   `json:"channels,omitempty"`
}

func (s *Server) inspect(q question) (found findings) {
	switch c := s.find(q.Session); {
	case q.Session == 0:
		for _, c := range s.open() {
			found.Connections = append(found.Connections, c.info())
		}
	case c == nil:
	case q.Close != nil:
		c.closeFor(*q.Close)
	case q.Channels:
		found.Channels = c.channelStates()
	default:
		found.Connections = []ConnectionInfo{c.info()}
	}
	return found
}

func (s *Server) answerLeader(data []byte) []byte {
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return nil
	}
	reply, err := json.Marshal(s.inspect(q))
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
	data, _ := json.Marshal(q) //nolint:errchkjson // it holds only a number, a boolean and a string
	_ = json.Unmarshal(member.Ask(data), &found)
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
	h.directory.ask(h.member, question{Session: h.info.Session, Close: &reason})
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Connection Connection
	ChannelState
}

// Channels describes the connection's channels, in order.
func (h Connection) Channels() (infos []ChannelInfo) {
	for _, state := range h.directory.ask(h.member, question{Session: h.info.Session, Channels: true}).Channels {
		infos = append(infos, ChannelInfo{h, state})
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
	connections := map[uint64][]ConnectionInfo{}
	for _, consumer := range d.host.ConsumersOf(vhost, queue) {
		found, asked := connections[consumer.Session]
		if !asked {
			found = d.ask(consumer.Member, question{Session: consumer.Session}).Connections
			connections[consumer.Session] = found
		}
		if len(found) > 0 {
			infos = append(infos, ConsumerInfo{Connection{d, consumer.Member, &found[0]}, consumer})
		}
	}
	return infos
}
