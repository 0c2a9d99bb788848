package httpapi

import (
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/importexport"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

type queueJSON struct {
	Name       string     `json:"name"`
	VHost      string     `json:"vhost"`
	Type       queue.Type `json:"type"`
	Durable    bool       `json:"durable"`
	AutoDelete bool       `json:"auto_delete"`
	Exclusive  bool       `json:"exclusive"`
	Arguments  wire.Table `json:"arguments"`
	origin
	State    string `json:"state"`
	Node     string `json:"node"`
	Internal bool   `json:"internal"`
	// A classic queue lacks these, as in RabbitMQ.
	Leader  string   `json:"leader,omitempty"`
	Members []string `json:"members,omitempty"`
	Online  []string `json:"online,omitempty"`
	// Stream is left out unless it is one.
	Stream *control.Stream `json:"stream,omitempty"`
	// DeliveryLimit is left out if there is none.
	DeliveryLimit *int64 `json:"delivery_limit,omitempty"`
	depth
	WaitingReason       string `json:"messages_dlx_reason,omitempty"`
	MessageBytes        int64  `json:"message_bytes"`
	MessageBytesReady   int64  `json:"message_bytes_ready"`
	MessageBytesUnacked int64  `json:"message_bytes_unacknowledged"`
	// Capacity is 1 while a consumer could take a message at once, and otherwise 0. Utilisation is its older name.
	Capacity    float64 `json:"consumer_capacity"`
	Utilisation float64 `json:"consumer_utilisation"`
	IdleSince   string  `json:"idle_since,omitempty"`
	// These describe the oldest ready message: when it arrived in Unix milliseconds, its age in seconds, and its timestamp property.
	OldestAt      int64   `json:"oldest_message_at,omitzero"`
	OldestAge     int64   `json:"oldest_message_age"`
	HeadTimestamp *uint64 `json:"head_message_timestamp"`
	// These count the messages that died in it, by whether it had a dead-letter exchange.
	DeadLettered deathsJSON        `json:"dead_lettered,omitzero"`
	Discarded    deathsJSON        `json:"discarded,omitzero"`
	Diagnosis    control.Diagnosis `json:"diagnosis"`
	// Subscriber is the tenant of a subscriber's queue.
	Subscriber string       `json:"subscriber,omitempty"`
	Memory     int64        `json:"memory"`
	Consumers  int64        `json:"consumers"`
	Stats      messageStats `json:"message_stats"`
}

type deathsJSON struct {
	Rejected      int64 `json:"rejected"`
	Expired       int64 `json:"expired"`
	MaxLength     int64 `json:"maxlen"`
	DeliveryLimit int64 `json:"delivery_limit"`
}

func showDeaths(d queue.Deaths) deathsJSON {
	return deathsJSON{d[queue.Rejected], d[queue.Expired], d[queue.MaxLength], d[queue.DeliveryLimit]}
}

// queuePageJSON is what the page of one queue has, and the detailed list.
type queuePageJSON struct {
	*queueJSON
	ConsumerDetails      []consumerJSON `json:"consumer_details"`
	ExclusiveConsumer    *string        `json:"exclusive_consumer_tag"`
	SingleActiveConsumer *string        `json:"single_active_consumer_tag"`
}

func (r *request) showQueue(q *manage.Queue) *queueJSON {
	counts := stats.CountsOf(q.Counts)
	shown := &queueJSON{
		Name: q.Name, VHost: q.VHost, Type: q.Type, Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive,
		Arguments: importexport.TypedArguments(&q.QueueInfo), origin: originOf(&q.Governance, q.ManagedBy), State: "running", Node: r.api.config.Node,
		depth: depthOf(counts, q.Rate), WaitingReason: q.WaitingReason, Subscriber: q.Subscriber, IdleSince: idleSince(q.ActiveAt),
		MessageBytes: q.Counts.ReadyBytes + q.UnackedBytes, MessageBytesReady: q.Counts.ReadyBytes, MessageBytesUnacked: q.UnackedBytes,
		Memory: q.Counts.Resident, Consumers: q.Counts.Consumers, Stats: statsOf(stats.ValuesOf(q.Totals, counts), q.Rate),
		OldestAt: q.Oldest.Time, OldestAge: q.OldestAge(), Diagnosis: q.Facts().Explain(),
		DeadLettered: showDeaths(q.Totals.DeadLettered), Discarded: showDeaths(q.Totals.Discarded),
	}
	if q.Oldest.Timestamp != 0 {
		shown.HeadTimestamp = new(q.Oldest.Timestamp)
	}
	if q.ConsumerWaits {
		shown.Capacity, shown.Utilisation = 1, 1
	}
	// Asking for one queue starts its history. A list would start too many.
	r.addSamples(&shown.depth, counts, func() []control.Sample { return r.caller.HistoryOf(q, r.name() != "") })
	if limit := q.Effective().Int(topology.DeliveryLimit, -1); limit >= 0 {
		shown.DeliveryLimit = &limit
	}
	shown.Stream = q.Stream
	if q.Type != queue.Classic {
		shown.Leader = shown.Node
		shown.Members, shown.Online = r.replicas()
	}
	return shown
}

// idleSince gives a time as RabbitMQ writes it, or "" if it was only a moment ago.
func idleSince(unixMilli int64) string {
	since := time.UnixMilli(unixMilli).UTC()
	if time.Since(since) < time.Second {
		return ""
	}
	return since.Format("2006-01-02T15:04:05.000-07:00")
}

// replicas names the members, and those of them that are running. It asks once for a whole list of queues.
func (r *request) replicas() (members, online []string) {
	if r.members == nil {
		r.members = r.api.manager.Members()
	}
	for _, member := range r.members {
		members = append(members, r.nameOf(member))
		if member.Reachable || member.Leader {
			online = append(online, r.nameOf(member))
		}
	}
	return members, online
}

var queueListing = listing[manage.Queue, *queueJSON]{
	name:  func(q *manage.Queue) string { return q.Name },
	vhost: func(q *manage.Queue) string { return q.VHost },
	find:  func(r *request, vhost, name string) (*manage.Queue, error) { return r.caller.Queue(vhost, name) },
	show:  (*request).showQueue,
	keys:  queueKeys,
}

// oldestAge is the one key that needs more of a queue than its status.
const oldestAge = "oldest_message_age"

var queueKeys = map[string]func(*manage.Queue) sortKey{
	"type":                                   byText(func(q *manage.Queue) string { return string(q.Type) }),
	"messages":                               byNumber(func(q *manage.Queue) int64 { return q.Counts.Held() }),
	"messages_ready":                         byNumber(func(q *manage.Queue) int64 { return q.Counts.Ready }),
	"messages_unacknowledged":                byNumber(func(q *manage.Queue) int64 { return q.Counts.Unacked }),
	"message_bytes":                          byNumber(func(q *manage.Queue) int64 { return q.Counts.ReadyBytes }),
	oldestAge:                                byNumber((*manage.Queue).OldestAge),
	"diagnosis.severity":                     byNumber(func(q *manage.Queue) float64 { return q.Facts().Urgency() }),
	"diagnosis.growth":                       byNumber(func(q *manage.Queue) float64 { return q.Facts().Growth }),
	"memory":                                 byNumber(func(q *manage.Queue) int64 { return q.Counts.Resident }),
	"consumers":                              byNumber(func(q *manage.Queue) int64 { return q.Counts.Consumers }),
	"message_stats.publish_details.rate":     byNumber(func(q *manage.Queue) float64 { return q.Rate[stats.In] }),
	"message_stats.deliver_get_details.rate": byNumber(func(q *manage.Queue) float64 { return q.Rate[stats.Out] }),
	"message_stats.ack_details.rate":         byNumber(func(q *manage.Queue) float64 { return q.Rate[stats.Acked] }),
}

var detailedQueueListing = listing[manage.Queue, *queuePageJSON]{
	name: queueListing.name, vhost: queueListing.vhost, find: queueListing.find, keys: queueListing.keys, show: (*request).showQueuePage,
}

// queues gathers no more of each queue than the query's sort needs, since a sort finds again those that are shown.
func (r *request) queues() (iter.Seq[*manage.Queue], error) {
	switch field := r.URL.Query().Get("sort"); {
	case field == "":
		return r.caller.Queues(r.vhost())
	case field == "name", field == "vhost", field != oldestAge && queueKeys[field] != nil:
		return r.caller.QueueStatuses(r.vhost())
	}
	return r.caller.UnsortedQueues(r.vhost())
}

func (r *request) getQueue() (*queuePageJSON, error) {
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
	shown := r.showQueuePage(q)
	shown.addCallerView(r, q.Name, q.Arguments)
	return shown, nil
}

func (r *request) showQueuePage(q *manage.Queue) *queuePageJSON {
	shown := &queuePageJSON{queueJSON: r.showQueue(q)}
	if !r.flag("without-consumers") {
		consumers := r.caller.ConsumersOf(q)
		shown.ConsumerDetails, shown.Diagnosis.Stuck = r.showConsumers(consumers), r.caller.StuckAmong(consumers)
	} else {
		shown.Diagnosis.Stuck = r.caller.StuckOf(q)
	}
	shown.addSettings(&q.Governance)
	single := q.Effective().Bool(topology.SingleActiveConsumer)
	for i, consumer := range shown.ConsumerDetails {
		if consumer.Exclusive {
			shown.ExclusiveConsumer = &consumer.Tag
		}
		if single && consumer.Active {
			shown.SingleActiveConsumer, shown.ConsumerDetails[i].Status = &consumer.Tag, "single_active"
		}
	}
	return shown
}

func (r *request) putQueue() (created bool, err error) {
	var q definitions.Queue
	if err := r.decode(&q, smallBody); err != nil {
		return false, err
	}
	q.Name = r.name()
	return r.caller.DeclareQueue(r.vhost(), q.Spec())
}

func (r *request) deleteQueue() (err error) {
	agreed := int64(queue.Unlimited)
	if query := r.URL.Query(); query.Has("at-most") {
		agreed, err = strconv.ParseInt(query.Get("at-most"), 10, 64)
	}
	if err != nil {
		return badRequest("at-most must be a whole number")
	}
	return r.caller.DeleteQueue(r.vhost(), r.name(), r.flag("if-unused"), r.flag("if-empty"), agreed)
}

func (r *request) purge() error {
	_, err := r.caller.Purge(control.PurgeRequest{VHost: r.vhost(), Queue: r.name()})
	return err
}
