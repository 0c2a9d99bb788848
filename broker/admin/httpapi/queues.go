package httpapi

import (
	"iter"
	"net/url"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// origin says where an object's settings come from, other than its declaration.
type origin struct {
	Policy          string     `json:"policy,omitempty"`
	PolicyArguments wire.Table `json:"policy_arguments,omitempty"`
	ManagedBy       string     `json:"managed_by,omitempty"`
}

type queueJSON struct {
	Name       string     `json:"name"`
	VHost      string     `json:"vhost"`
	Type       queue.Type `json:"type"`
	Durable    bool       `json:"durable"`
	AutoDelete bool       `json:"auto_delete"`
	Exclusive  bool       `json:"exclusive"`
	Arguments  wire.Table `json:"arguments"`
	origin
	State  string `json:"state"`
	Node   string `json:"node"`
	Leader string `json:"leader,omitempty"`
	depth
	MessageBytes      int64        `json:"message_bytes"`
	MessageBytesReady int64        `json:"message_bytes_ready"`
	Memory            int64        `json:"memory"`
	Consumers         int64        `json:"consumers"`
	Stats             messageStats `json:"message_stats"`
	// Only the page of one queue has these.
	ConsumerDetails []consumerJSON `json:"consumer_details,omitzero"`
}

func (r *request) showQueue(q *manage.Queue) *queueJSON {
	shown := &queueJSON{
		Name: q.Name, VHost: q.VHost, Type: q.Type, Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive, Arguments: q.Arguments,
		origin: origin{policyName(q.Match), q.Match.Definition(), q.ManagedBy}, State: "running", Node: r.api.config.Node,
		depth: depthOf(q.Counts.Ready, q.Counts.Unacked, q.Counts.Delayed), MessageBytes: q.Counts.ReadyBytes, MessageBytesReady: q.Counts.ReadyBytes,
		Memory: q.Counts.Resident, Consumers: q.Counts.Consumers, Stats: statsOf(q.Totals, q.Rates),
	}
	if q.Type == queue.Quorum {
		shown.Leader = shown.Node
	}
	return shown
}

var queueListing = listing[manage.Queue, *queueJSON]{
	name:  func(q *manage.Queue) string { return q.Name },
	vhost: func(q *manage.Queue) string { return q.VHost },
	find:  func(r *request, vhost, name string) (*manage.Queue, error) { return r.caller.Queue(vhost, name) },
	show:  (*request).showQueue,
	keys: map[string]func(*manage.Queue) sortKey{
		"type":                                   byText(func(q *manage.Queue) string { return string(q.Type) }),
		"messages":                               byNumber(func(q *manage.Queue) int64 { return q.Counts.Held() }),
		"messages_ready":                         byNumber(func(q *manage.Queue) int64 { return q.Counts.Ready }),
		"messages_unacknowledged":                byNumber(func(q *manage.Queue) int64 { return q.Counts.Unacked }),
		"message_bytes":                          byNumber(func(q *manage.Queue) int64 { return q.Counts.ReadyBytes }),
		"memory":                                 byNumber(func(q *manage.Queue) int64 { return q.Counts.Resident }),
		"consumers":                              byNumber(func(q *manage.Queue) int64 { return q.Counts.Consumers }),
		"message_stats.publish_details.rate":     byNumber(func(q *manage.Queue) float64 { return q.Rates.Published }),
		"message_stats.deliver_get_details.rate": byNumber(func(q *manage.Queue) float64 { return q.Rates.Delivered }),
		"message_stats.ack_details.rate":         byNumber(func(q *manage.Queue) float64 { return q.Rates.Acked }),
	},
}

func (r *request) queues() (iter.Seq[*manage.Queue], error) { return r.caller.Queues(r.vhost()) }

func (r *request) getQueue() (*queueJSON, error) {
	q, err := r.caller.Queue(r.vhost(), r.name())
	if path := r.URL.EscapedPath(); err != nil && strings.Contains(path, "+") {
		// KEDA escapes names as if for a query, so a space comes as a plus.
		segments := strings.Split(path, "/")
		vhost, _ := url.QueryUnescape(segments[3])
		name, _ := url.QueryUnescape(segments[4])
		q, err = r.caller.Queue(vhost, name)
	}
	if err != nil {
		return nil, err
	}
	shown := r.showQueue(q)
	shown.ConsumerDetails = r.showConsumers(r.caller.ConsumersOf(q))
	return shown, nil
}

func (r *request) putQueue() (created bool, err error) {
	var q definitions.Queue
	if err := r.decode(&q, smallBody); err != nil {
		return false, err
	}
	if _, set := q.Arguments.Get("x-queue-type"); !set && q.Type != "" {
		q.Arguments = q.Arguments.With("x-queue-type", wire.String(q.Type))
	}
	return r.caller.DeclareQueue(r.vhost(), core.QueueSpec{Name: r.name(), Durable: !q.Durable.Transient, AutoDelete: bool(q.AutoDelete), Arguments: q.Arguments})
}

func (r *request) deleteQueue() error {
	return r.caller.DeleteQueue(r.vhost(), r.name(), r.flag("if-unused"), r.flag("if-empty"))
}

func (r *request) purge() error {
	_, err := r.caller.Purge(control.PurgeRequest{VHost: r.vhost(), Queue: r.name()})
	return err
}

func policyName(match topology.Match) string {
	name, _ := match.Names()
	return name
}
