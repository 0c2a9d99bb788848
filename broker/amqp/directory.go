package amqp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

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

// Filter chooses connections. A field that is not set matches all.
type Filter struct {
	User  *string `json:"user,omitempty"`
	VHost string  `json:"vhost,omitempty"`
	// Name is as Peer.Name gives it.
	Name string `json:"name,omitempty"`
}

func (f Filter) matches(user, vhost string, peer *Peer) bool {
	return (f.User == nil || *f.User == user) && (f.VHost == "" || f.VHost == vhost) &&
		(f.Name == "" || strings.HasPrefix(f.Name, peer.Addr) && f.Name == peer.Name())
}

// question is what a leader asks of another member, as JSON. With no sessions it is about all connections that pass the filter.
type question struct {
	Filter
	Sessions []uint64 `json:"sessions,omitempty"`
	Channels bool     `json:"channels,omitempty"`
	Close    *string  `json:"close,omitempty"`
	// Count asks for a count in place of the connections.
	Count bool `json:"count,omitempty"`
}

// Count is how many connections and channels there are.
type Count struct{ Connections, Channels int }

func (c *Count) add(connections, channels int) {
	c.Connections += connections
	c.Channels += channels
}

type findings struct {
	Connections []ConnectionInfo `json:"connections,omitempty"`
	// Between members, each connection's properties go here in AMQP's encoding, which is exact and far quicker than JSON.
	Properties [][]byte `json:"properties,omitempty"`
	// Channels are by session.
	Channels map[uint64][]ChannelState `json:"channels,omitempty"`
	Count    Count                     `json:"count,omitzero"`
}

func (s *Server) inspect(q question) (found findings) {
	if len(q.Sessions) == 0 {
		for _, c := range s.open() {
			switch {
			case !q.matches(c.user, c.vhost, &c.peer):
			case q.Count:
				found.Count.add(1, int(c.channelCount.Load()))
			default:
				found.Connections = append(found.Connections, c.info())
			}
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
	data, _ := json.Marshal(q) //nolint:errchkjson // it holds only numbers, booleans and strings
	_ = json.Unmarshal(member.Ask(data), &found)
	for i := range min(len(found.Connections), len(found.Properties)) {
		found.Connections[i].Properties = wire.RawTable(found.Properties[i]).Table()
	}
	// A member that is not yet upgraded may ignore the filter, and list what it was asked to count.
	found.Connections = slices.DeleteFunc(found.Connections, func(c ConnectionInfo) bool { return !q.matches(c.User, c.VHost, &c.Peer) })
	return found
}

// askEach puts a question to each of some members at the same time.
func (d *Directory) askEach(questions map[session.Peer]question) map[session.Peer]*findings {
	answers := map[session.Peer]*findings{}
	var asking sync.WaitGroup
	for member, q := range questions {
		found := new(findings)
		answers[member] = found
		asking.Go(func() { *found = d.ask(member, q) })
	}
	asking.Wait()
	return answers
}

func (d *Directory) askAll(q question) map[session.Peer]*findings {
	questions := map[session.Peer]question{{}: q}
	for _, member := range d.host.Peers() {
		questions[member] = q
	}
	return d.askEach(questions)
}

// Count counts the connections that Connections would return, and their channels.
func (d *Directory) Count(filter Filter) (count Count) {
	for _, found := range d.askAll(question{Filter: filter, Count: true}) {
		count.add(found.Count.Connections, found.Count.Channels)
		for i := range found.Connections {
			count.add(1, found.Connections[i].Channels)
		}
	}
	return count
}

// Connection is a handle on an open connection, for those who manage the broker.
type Connection struct {
	directory *Directory
	member    session.Peer
	info      *ConnectionInfo
}

// Connections returns the connections that are past their handshake and pass a filter, in no set order.
func (d *Directory) Connections(filter Filter) (all []Connection) {
	for member, found := range d.askAll(question{Filter: filter}) {
		for i := range found.Connections {
			all = append(all, Connection{d, member, &found.Connections[i]})
		}
	}
	return all
}

// Info describes the connection as it was when the handle was made.
func (h Connection) Info() ConnectionInfo { return *h.info }

// Compare orders connections by virtual host and address.
func (h Connection) Compare(other Connection) int {
	return cmp.Or(strings.Compare(h.info.VHost, other.info.VHost), strings.Compare(h.info.Addr, other.info.Addr))
}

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
	if len(connections) == 0 {
		return nil
	}
	questions := map[session.Peer]question{}
	for _, h := range connections {
		questions[h.member] = question{Sessions: append(questions[h.member].Sessions, h.info.Session), Channels: true}
	}
	answers := connections[0].directory.askEach(questions)
	for _, h := range connections {
		for _, state := range answers[h.member].Channels[h.info.Session] {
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
func (d *Directory) ConsumersOf(vhost, queue string) []ConsumerInfo {
	return d.withConnections(d.host.ConsumersOf(vhost, queue))
}

// LongestStuck describes up to limit of a queue's stuck consumers, those that have been so for longest.
func (d *Directory) LongestStuck(vhost, queue string, limit int) []ConsumerInfo {
	stuck := slices.DeleteFunc(d.host.ConsumersOf(vhost, queue), func(c session.ConsumerInfo) bool { return c.StuckFor == 0 })
	slices.SortStableFunc(stuck, func(a, b session.ConsumerInfo) int { return cmp.Compare(b.StuckFor/1000, a.StuckFor/1000) })
	return d.withConnections(stuck[:min(len(stuck), limit)])
}

// withConnections leaves out the consumers whose connections have closed.
func (d *Directory) withConnections(consumers []session.ConsumerInfo) (infos []ConsumerInfo) {
	questions, asked := map[session.Peer]question{}, map[uint64]bool{}
	for _, consumer := range consumers {
		if !asked[consumer.Session] {
			asked[consumer.Session] = true
			questions[consumer.Member] = question{Sessions: append(questions[consumer.Member].Sessions, consumer.Session)}
		}
	}
	connections := map[uint64]*ConnectionInfo{}
	for _, found := range d.askEach(questions) {
		for i := range found.Connections {
			connections[found.Connections[i].Session] = &found.Connections[i]
		}
	}
	for _, consumer := range consumers {
		if info := connections[consumer.Session]; info != nil {
			infos = append(infos, ConsumerInfo{Connection{d, consumer.Member, info}, consumer})
		}
	}
	return infos
}
