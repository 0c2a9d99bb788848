package httpapi

import (
	"fmt"
	"iter"
	"strings"

	"github.com/warren-mq/warren/broker/admin/stats"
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
		Name      string `json:"name"`
		GivenName string `json:"user_provided_name,omitempty"`
		peerJSON
	} `json:"connection_details"`
	Confirm        bool         `json:"confirm"`
	Transactional  bool         `json:"transactional"`
	Consumers      int          `json:"consumer_count"`
	Prefetch       int          `json:"prefetch_count"`
	GlobalPrefetch int          `json:"global_prefetch_count"`
	Unacknowledged int          `json:"messages_unacknowledged"`
	Stats          channelStats `json:"message_stats"`
	// Only the page of one channel has these.
	ConsumerDetails []consumerJSON `json:"consumer_details,omitzero"`
}

type channelStats struct {
	Publish           int64   `json:"publish"`
	PublishDetails    details `json:"publish_details"`
	Confirm           int64   `json:"confirm"`
	ConfirmDetails    details `json:"confirm_details"`
	Return            int64   `json:"return_unroutable"`
	ReturnDetails     details `json:"return_unroutable_details"`
	DeliverGet        int64   `json:"deliver_get"`
	DeliverGetDetails details `json:"deliver_get_details"`
	GetEmpty          int64   `json:"get_empty"`
	GetEmptyDetails   details `json:"get_empty_details"`
	Ack               int64   `json:"ack"`
	AckDetails        details `json:"ack_details"`
}

func channelStatsOf(v stats.Values, rate stats.Rate) channelStats {
	return channelStats{
		v[stats.In], perSecond(rate[stats.In]),
		v[stats.Confirmed], perSecond(rate[stats.Confirmed]),
		v[stats.Returned], perSecond(rate[stats.Returned]),
		v[stats.Out], perSecond(rate[stats.Out]),
		v[stats.EmptyGets], perSecond(rate[stats.EmptyGets]),
		v[stats.Acked], perSecond(rate[stats.Acked]),
	}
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
	text: func(ch *namedChannel) string { return connectionText(new(ch.Connection.Info())) },
	keys: map[string]func(*namedChannel) sortKey{
		"consumer_count":          byNumber((*namedChannel).ConsumerCount),
		"messages_unacknowledged": byNumber(func(ch *namedChannel) int { return ch.Unacked }),
	},
	show: func(r *request, ch *namedChannel) *channelJSON {
		c := ch.Connection.Info()
		shown := &channelJSON{
			Name: ch.name, Number: ch.Number, Node: c.Node, User: c.User, VHost: c.VHost, State: stateOf(&c),
			Confirm: ch.Confirming, Transactional: ch.Transactional, Consumers: ch.ConsumerCount(),
			Prefetch: ch.Prefetch, GlobalPrefetch: ch.SharedPrefetch, Unacknowledged: ch.Unacked,
		}
		shown.Connection.Name, shown.Connection.peerJSON = c.Name(), showPeer(c.Addr)
		shown.Connection.GivenName = givenName(&c)
		r.api.manager.WatchChannels()
		shown.Stats = channelStatsOf(stats.ChannelValues(&ch.ChannelState), r.api.manager.Rates().Of(stats.Channel(&c, ch.Number)))
		return shown
	},
}

func channelsOf(connections ...amqp.Connection) iter.Seq[*namedChannel] {
	return func(yield func(*namedChannel) bool) {
		for _, ch := range amqp.ChannelsOf(connections...) {
			if !yield(&namedChannel{ch, channelName(ch.Connection, ch.Number)}) {
				return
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
