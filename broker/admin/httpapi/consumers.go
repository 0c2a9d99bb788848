package httpapi

import (
	"iter"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/wire"
)

type consumerJSON struct {
	Tag         string `json:"consumer_tag"`
	Active      bool   `json:"active"`
	Status      string `json:"activity_status"`
	AckRequired bool   `json:"ack_required"`
	Exclusive   bool   `json:"exclusive"`
	Prefetch    int    `json:"prefetch_count"`
	// GlobalPrefetch is shared with the other consumers of its channel.
	GlobalPrefetch int        `json:"global_prefetch_count"`
	Unacked        int        `json:"messages_unacknowledged"`
	Timeout        int64      `json:"consumer_timeout"`
	Arguments      wire.Table `json:"arguments"`
	Queue          struct {
		Name  string `json:"name"`
		VHost string `json:"vhost"`
	} `json:"queue"`
	// Channel is empty for a connection that the caller may not see.
	Channel consumerChannel `json:"channel_details"`
}

type consumerChannel struct {
	Name       string `json:"name"`
	Number     int    `json:"number"`
	Connection string `json:"connection_name"`
	GivenName  string `json:"user_provided_name,omitempty"`
	Node       string `json:"node"`
	User       string `json:"user"`
	peerJSON
}

func (r *request) showConsumer(k *amqp.ConsumerInfo) consumerJSON {
	c := k.Connection.Info()
	shown := consumerJSON{
		Tag: k.Tag, Status: "up", Active: k.Active, AckRequired: !k.NoAck, Exclusive: k.Exclusive, Prefetch: k.Prefetch, Arguments: k.Arguments,
		GlobalPrefetch: k.SharedPrefetch, Unacked: k.Unacked,
	}
	if !k.Active {
		shown.Status = "waiting"
	}
	if r.caller.MaySeeClient(&c) {
		shown.Channel = consumerChannel{channelName(k.Connection, k.Channel), k.Channel, c.Name(), givenName(&c), c.Node, c.User, showPeer(c.Addr)}
	}
	shown.Queue.Name, shown.Queue.VHost, shown.Timeout = k.Queue, c.VHost, k.Timeout
	return shown
}

func (r *request) showConsumers(consumers []amqp.ConsumerInfo) []consumerJSON {
	shown := make([]consumerJSON, len(consumers))
	for i := range consumers {
		shown[i] = r.showConsumer(&consumers[i])
	}
	return shown
}

var consumerListing = listing[amqp.ConsumerInfo, consumerJSON]{
	name: func(k *amqp.ConsumerInfo) string { return k.Queue },
	text: func(k *amqp.ConsumerInfo) string { return k.Queue + " " + k.Tag },
	show: (*request).showConsumer,
	keys: map[string]func(*amqp.ConsumerInfo) sortKey{
		"consumer_tag":            byText(func(k *amqp.ConsumerInfo) string { return k.Tag }),
		"messages_unacknowledged": byNumber(func(k *amqp.ConsumerInfo) int { return k.Unacked }),
	},
}

func (r *request) consumersOfQueue() ([]amqp.ConsumerInfo, error) {
	q, err := r.caller.Queue(r.vhost(), r.name())
	if err != nil {
		return nil, err
	}
	return r.caller.ConsumersOf(q), nil
}

func (r *request) consumers() (iter.Seq[*amqp.ConsumerInfo], error) {
	return r.caller.Consumers(r.vhost())
}

func (r *request) consumersOfConnection() (iter.Seq[*amqp.ConsumerInfo], error) {
	channels, err := r.channels()
	return func(yield func(*amqp.ConsumerInfo) bool) {
		for ch := range channels {
			for consumer := range each(ch.Consumers()) {
				if !yield(consumer) {
					return
				}
			}
		}
	}, err
}
