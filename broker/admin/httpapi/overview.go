package httpapi

import (
	"cmp"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
)

type overviewJSON struct {
	ClusterName       string `json:"cluster_name"`
	Node              string `json:"node"`
	ProductName       string `json:"product_name"`
	ProductVersion    string `json:"product_version"`
	RabbitMQVersion   string `json:"rabbitmq_version"`
	ManagementVersion string `json:"management_version"`
	// Clients fail without these, so they are there and empty.
	ErlangVersion     string `json:"erlang_version"`
	ErlangFullVersion string `json:"erlang_full_version"`

	ExchangeTypes []named `json:"exchange_types"`
	Objects       struct {
		control.ObjectCounts
		Consumers int64 `json:"consumers"`
	} `json:"object_totals"`
	Depth     depth          `json:"queue_totals"`
	Stats     messageStats   `json:"message_stats"`
	Churn     churnJSON      `json:"churn_rates"`
	Listeners []listenerJSON `json:"listeners"`
}

type named struct {
	Name string `json:"name"`
}

type churnJSON struct {
	ConnectionsCreated int64 `json:"connection_created"`
	ConnectionsClosed  int64 `json:"connection_closed"`
	ChannelsCreated    int64 `json:"channel_created"`
	ChannelsClosed     int64 `json:"channel_closed"`
	QueuesCreated      int64 `json:"queue_created"`
	QueuesDeleted      int64 `json:"queue_deleted"`
}

type listenerJSON struct {
	Node string `json:"node"`
	Listener
}

func (r *request) overview() (*overviewJSON, error) {
	overview, err1 := r.caller.Overview(control.None{})
	totals, churn, err2 := r.caller.Totals()
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	version, clusterName := r.api.manager.Identity()
	totals.Published = totals.Received
	shown := &overviewJSON{
		ClusterName: clusterName, Node: r.api.config.Node, ProductName: definitions.Product, ProductVersion: version,
		RabbitMQVersion: amqp.CompatibleVersion, ManagementVersion: amqp.CompatibleVersion,
		Depth: depthOf(overview.Counts.Ready, overview.Counts.Unacked, overview.Counts.Delayed), Stats: statsOf(totals.Totals, overview.Rates),
		Churn: churnJSON{churn.ConnectionsOpened, churn.ConnectionsClosed, churn.ChannelsOpened, churn.ChannelsClosed, totals.QueuesCreated, totals.QueuesDeleted},
	}
	shown.Objects.ObjectCounts, shown.Objects.Consumers, shown.Stats.DropUnroutable = overview.Objects, overview.Counts.Consumers, totals.Unroutable
	for _, name := range routing.Types {
		shown.ExchangeTypes = append(shown.ExchangeTypes, named{name})
	}
	for _, listener := range r.api.config.Listeners {
		shown.Listeners = append(shown.Listeners, listenerJSON{shown.Node, listener})
	}
	return shown, nil
}

func (r *request) clusterName() (named, error) {
	_, name := r.api.manager.Identity()
	return named{name}, nil
}
