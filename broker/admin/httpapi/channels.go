package httpapi

import (
	"fmt"
	"iter"
	"strings"

	"github.com/warren-mq/warren/broker/amqp"
)

type channelJSON struct {
	Name       string `json:"name"`
	Number     int    `json:"number"`
	Node       string `json:"node"`
	User       string `json:"user"`
	VHost      string `json:"vhost"`
	State      string `json:"state"`
	Connection struct {
		Name string `json:"name"`
		peerJSON
	} `json:"connection_details"`
	Confirm        bool `json:"confirm"`
	Transactional  bool `json:"transactional"`
	Consumers      int  `json:"consumer_count"`
	Prefetch       int  `json:"prefetch_count"`
	GlobalPrefetch int  `json:"global_prefetch_count"`
	Unacknowledged int  `json:"messages_unacknowledged"`
	Stats          struct {
		Publish    int64 `json:"publish"`
		DeliverGet int64 `json:"deliver_get"`
		Ack        int64 `json:"ack"`
	} `json:"message_stats"`
	// Only the page of one channel has these.
	ConsumerDetails []consumerJSON `json:"consumer_details,omitzero"`
}

func channelName(connection amqp.Connection, number int) string {
	return fmt.Sprintf("%s (%d)", connection.Info().Name(), number)
}

// namedChannel spares a sort from working the name out again and again.
type namedChannel struct {
	amqp.ChannelInfo
	name string
}

var channelListing = listing[namedChannel, *channelJSON]{
	name: func(ch *namedChannel) string { return ch.name },
	keys: map[string]func(*namedChannel) sortKey{
		"consumer_count":          byNumber((*namedChannel).ConsumerCount),
		"messages_unacknowledged": byNumber(func(ch *namedChannel) int { return ch.Unacked }),
	},
	show: func(r *request, ch *namedChannel) *channelJSON {
		c := ch.Connection.Info()
		shown := &channelJSON{
			Name: ch.name, Number: ch.Number, Node: r.api.config.Node, User: c.User, VHost: c.VHost, State: stateOf(&c),
			Confirm: ch.Confirming, Transactional: ch.Transactional, Consumers: ch.ConsumerCount(),
			Prefetch: ch.Prefetch, GlobalPrefetch: ch.SharedPrefetch, Unacknowledged: ch.Unacked,
		}
		shown.Connection.Name, shown.Connection.peerJSON = c.Name(), showPeer(c.Addr)
		shown.Stats.Publish, shown.Stats.DeliverGet, shown.Stats.Ack = ch.Published, ch.Delivered, ch.Acknowledged
		return shown
	},
}

func channelsOf(connections ...amqp.Connection) iter.Seq[*namedChannel] {
	return func(yield func(*namedChannel) bool) {
		for _, connection := range connections {
			for _, ch := range connection.Channels() {
				if !yield(&namedChannel{ch, channelName(connection, ch.Number)}) {
					return
				}
			}
		}
	}
}

func (r *request) channels() (iter.Seq[*namedChannel], error) {
	connections, err := r.connections()
	return channelsOf(connections...), err
}

func (r *request) getChannel() (*channelJSON, error) {
	name, _, _ := strings.Cut(r.name(), " (")
	connection, err := r.caller.Connection(name)
	if err != nil {
		return nil, err
	}
	for ch := range channelsOf(connection) {
		if ch.name == r.name() {
			shown := channelListing.show(r, ch)
			shown.ConsumerDetails = r.showConsumers(ch.Consumers())
			return shown, nil
		}
	}
	return nil, notFound("no channel '%s'", r.name())
}
