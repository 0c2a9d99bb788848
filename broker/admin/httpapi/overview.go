package httpapi

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/topology"
)

// ratesMode is RabbitMQ's word for rates of each object, but none for each pair of objects.
const ratesMode = "basic"

type overviewJSON struct {
	ClusterName       string `json:"cluster_name"`
	Node              string `json:"node"`
	ProductName       string `json:"product_name"`
	ProductVersion    string `json:"product_version"`
	RabbitMQVersion   string `json:"rabbitmq_version"`
	ManagementVersion string `json:"management_version"`
	FeatureLevel      uint32 `json:"feature_level"`
	// Clients fail without these, so they are there and empty.
	ErlangVersion     string   `json:"erlang_version"`
	ErlangFullVersion string   `json:"erlang_full_version"`
	ClusterTags       struct{} `json:"cluster_tags"`
	NodeTags          struct{} `json:"node_tags"`

	RatesMode             string             `json:"rates_mode"`
	DisableStats          bool               `json:"disable_stats"`
	EnableQueueTotals     bool               `json:"enable_queue_totals"`
	DefaultQueueType      topology.QueueType `json:"default_queue_type"`
	OperatorPoliciesApply bool               `json:"is_op_policy_updating_enabled"`

	ExchangeTypes []kind `json:"exchange_types"`
	Objects       struct {
		control.ObjectCounts
		Consumers int64 `json:"consumers"`
	} `json:"object_totals"`
	Depth depth `json:"queue_totals"`
	Stats struct {
		messageStats
		// Warren counts dropped and returned messages together.
		Unroutable        int64   `json:"drop_unroutable"`
		UnroutableDetails details `json:"drop_unroutable_details"`
	} `json:"message_stats"`
	Churn     churnJSON      `json:"churn_rates"`
	Listeners []listenerJSON `json:"listeners"`
	Contexts  []mount        `json:"contexts"`
}

type named struct {
	Name string `json:"name"`
}

// kind is a type of exchange, or a way to log in.
type kind struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

func exchangeTypes() (types []kind) {
	for _, name := range routing.Types {
		types = append(types, kind{name, true})
	}
	return types
}

type churnJSON struct {
	ConnectionsCreated        int64   `json:"connection_created"`
	ConnectionsCreatedDetails details `json:"connection_created_details"`
	ConnectionsClosed         int64   `json:"connection_closed"`
	ConnectionsClosedDetails  details `json:"connection_closed_details"`
	ChannelsCreated           int64   `json:"channel_created"`
	ChannelsCreatedDetails    details `json:"channel_created_details"`
	ChannelsClosed            int64   `json:"channel_closed"`
	ChannelsClosedDetails     details `json:"channel_closed_details"`
	QueuesCreated             int64   `json:"queue_created"`
	QueuesCreatedDetails      details `json:"queue_created_details"`
	QueuesDeleted             int64   `json:"queue_deleted"`
	QueuesDeletedDetails      details `json:"queue_deleted_details"`
}

func (r *request) showChurn(t *manage.Totals) churnJSON {
	if r.caller.MayMonitor() != nil {
		return churnJSON{}
	}
	rates := r.api.manager.Rates()
	connections, channels, queues := rates.Of(stats.ConnectionChurn), rates.Of(stats.ChannelChurn), rates.Of(stats.QueueChurn)
	return churnJSON{
		t.Churn.ConnectionsOpened, perSecond(connections[stats.In]), t.Churn.ConnectionsClosed, perSecond(connections[stats.Out]),
		t.Churn.ChannelsOpened, perSecond(channels[stats.In]), t.Churn.ChannelsClosed, perSecond(channels[stats.Out]),
		t.QueuesCreated, perSecond(queues[stats.In]), t.QueuesDeleted, perSecond(queues[stats.Out]),
	}
}

type listenerJSON struct {
	Node string `json:"node"`
	Listener
	TLS bool `json:"tls"`
}

func (l Listener) usesTLS() bool {
	return l.Protocol == "https" || strings.HasSuffix(l.Protocol, "/ssl")
}

// mount is where the console is served.
type mount struct {
	Node        string `json:"node"`
	Description string `json:"description"`
	Path        string `json:"path"`
	Address     string `json:"ip"`
	Port        string `json:"port"`
}

func (r *request) mounts() []mount {
	mounts := []mount{}
	for _, l := range r.api.config.Listeners {
		if strings.HasPrefix(l.Protocol, "http") {
			mounts = append(mounts, mount{r.api.config.Node, "Warren's console", "/", l.Address, strconv.Itoa(l.Port)})
		}
	}
	return mounts
}

func (r *request) overview() (*overviewJSON, error) {
	overview, err1 := r.caller.Overview(control.None{})
	totals, err2 := r.caller.Totals()
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	version, clusterName := r.api.manager.Identity()
	shown := &overviewJSON{
		ClusterName: clusterName, Node: r.api.config.Node, ProductName: definitions.Product, ProductVersion: version,
		RabbitMQVersion: amqp.CompatibleVersion, ManagementVersion: amqp.CompatibleVersion, FeatureLevel: overview.Level,
		RatesMode: ratesMode, DefaultQueueType: r.api.manager.DefaultQueueType(), OperatorPoliciesApply: true, ExchangeTypes: exchangeTypes(),
		Depth: depthOf(overview.Counts, totals.Rate), Churn: r.showChurn(&totals), Contexts: r.mounts(),
	}
	shown.Objects.ObjectCounts, shown.Objects.Consumers = overview.Objects, overview.Counts.Consumers
	r.addSamples(&shown.Depth, overview.Counts, func() []control.Sample {
		history, _ := r.caller.History(control.HistoryRequest{}) // The caller has been given the overview.
		return history.Samples
	})
	totals.Published = totals.Received
	shown.Stats.messageStats = statsOf(stats.ValuesOf(totals.Totals.Totals, overview.Counts), totals.Rate)
	shown.Stats.Unroutable, shown.Stats.UnroutableDetails = totals.Unroutable, perSecond(totals.Rate[stats.Unroutable])
	for _, listener := range r.api.config.Listeners {
		shown.Listeners = append(shown.Listeners, listenerJSON{shown.Node, listener, listener.usesTLS()})
	}
	return shown, nil
}
