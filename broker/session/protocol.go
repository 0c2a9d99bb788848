// Package session lets a client's session outlive the leader that serves it.
//
// The Member that holds the socket owns the Session: its channels, consumers, deliveries, and all that it has
// asked for and that is not yet safe. The leader's Host applies the requests in order, and sends back answers
// and deliveries, each only once the log has committed what it depends on. Between them is a Link: function
// calls on the leader itself, and one stream from any other member.
//
// Requests are numbered, and the leader logs the last number with whatever the session writes. When the leader
// changes, the session gives the next one its state, takes back its deliveries, and sends again what was not
// safe. What the log says was done is then answered from the record, and the rest is applied.
//
// Locks are taken in this order: a queue's, hosted.mu, Session.mu, and then the client's or the stream's.
package session

import (
	"sync"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// Link is a member's way to one leadership.
type Link interface {
	// Done is closed when the link has ended, and will bring no more events.
	Done() <-chan struct{}
	// Close ends the link.
	Close()

	// connect starts a session, or offers one that an earlier leader served.
	connect(state *state, events events) port
	// report says that all such sessions have been offered, and waits for the leader to start.
	report(last welcome) (welcome, bool)
	// ending says, after Done, how the link ended.
	ending() ending
}

// welcome is a leader's answer to a member's report.
type welcome struct {
	// lease is the one that the member reported, unless its sessions have been given up.
	lease uint64
	// lineage is the one that the member reported, unless transient messages have been lost.
	lineage uint64
	// watermarks are in the report alone.
	watermarks watermarks
}

type ending struct {
	// clean says that the leader has answered all that it applied, and committed it.
	clean  bool
	reason string
	// watermarks are the last that the member was told.
	watermarks watermarks
}

// port is one session's end of a Link.
type port interface {
	// submit passes on requests, and the number up to which the session has its answers. It may wait for the disk.
	submit(requests []*request, answered uint64)
	// congested reports whether the leader has a window of requests yet to apply. If so, events.relieved follows.
	congested() bool
	// sent says that deliveries have left the member's memory.
	sent(cost Cost)
	// forget follows the answer to closeSession.
	forget()
}

// events is what a leader tells a session, in order. No method blocks, or calls the port.
type events interface {
	answer(a answer)
	// deliver reports false if the channel has been closed, and the deliveries stay with the leader.
	deliver(d *Deliveries) bool
	notify(n notice)
	relieved()
	// send follows other events, with no lock held. The flag is that of core.Sink.Send.
	send(alone bool)
}

// Verb says what a request asks for.
type Verb uint8

// The verbs of a Call.
const (
	// Sync does nothing. Its answer follows those of all earlier requests.
	Sync Verb = iota
	// CheckPublish fails if the session may not publish to the exchange with that Name.
	CheckPublish
	DeclareExchange
	CheckExchange
	DeleteExchange
	DeclareQueue
	CheckQueue
	DeleteQueue
	PurgeQueue
	Bind
	Unbind

	logIn
	openSession
	haltSession
	closeSession
	openChannel
	closeChannel
	sharePrefetch
	consume
	cancel
	get
	publish
	settle
	stage // publishes of a transaction
	commit
	rollback
	callControl
)

// Call is a request that is not part of the flow of messages. Each verb reads only its own fields.
type Call struct {
	Verb     Verb
	Name     string
	Exchange core.ExchangeSpec
	Queue    core.QueueSpec
	Binding  core.BindingSpec
	// ServerNamed says that the queue's name is from core.NewQueueName.
	ServerNamed       bool
	IfUnused, IfEmpty bool

	credentials Credentials
	noAck       bool
	// count is a prefetch, or a channel's number.
	count int
	// interrupted says that the client is expected back, and blameless that the broker has ended it.
	interrupted, blameless bool
	// relayed says that the client's socket is on another member.
	relayed bool
}

// Credentials are what a client logs in with.
type Credentials struct {
	Address, Name, Password string
	Loopback                bool
	// Certified says that the name is that of a verified certificate, which takes the place of a password.
	Certified bool
}

// request has one number, or one for each of its publications.
type request struct {
	verb    Verb
	channel uint32
	number  uint64
	// confirmed says that the client waits to hear that its messages are safe.
	confirmed bool
	// doubtful says that a leader that was lost may have applied it.
	doubtful     bool
	publications []publication
	settlements  []settlement
	call         *Call
	consumer     *Consumer
	// held has the deliveries of a channel that is closing, unless the leader has its own list of them.
	held *deliveries

	// The rest never leaves the member.
	owner *Channel
	done  func(Result)
	// size is the memory that it has been charged as, and staged the transaction that it ends.
	size int64
	// stagedSize is what a stage has been charged as until its transaction ends.
	stagedSize int64
	staged     []*request
}

type publication struct {
	message   *message.Message
	mandatory bool
}

type settlement struct {
	consumer *Consumer
	entry    queue.Entry
	tag      uint64
	outcome  queue.Outcome
}

func (r *request) last() uint64 { return r.number + uint64(max(len(r.publications), 1)) - 1 }

var requestPool = sync.Pool{New: func() any { return new(request) }}

func newRequest(verb Verb, channel uint32) *request {
	r := requestPool.Get().(*request)
	r.verb, r.channel = verb, channel
	return r
}

func (r *request) recycle() {
	for _, p := range r.publications {
		p.message.Release()
	}
	clear(r.publications)
	clear(r.settlements)
	*r = request{publications: r.publications[:0], settlements: r.settlements[:0]}
	// A busy pool is never emptied, so it must not keep the largest request there ever was.
	if cap(r.publications)+cap(r.settlements) <= 2*maxSettlements {
		requestPool.Put(r)
	}
}

// answer covers the requests up to a number.
type answer struct {
	applied uint64
	// safe is the number up to which no later leader will need them.
	safe uint64
	// results are in order. A request that has none has succeeded, with nothing to tell.
	results []Result
}

// Result is what became of a request.
type Result struct {
	Err error
	// Messages and Consumers are a queue's counts, or the number of messages that were removed.
	Messages, Consumers int64
	// Found says that a get has delivered a message, and Retry that there is no memory for one yet.
	Found, Retry bool

	// It is that of the numbers from first to last.
	first, last uint64
	channel     uint32
	// refused and unroutable are what became of publications.
	refused, unroutable bool
	// returned lists the places in a transaction of the mandatory messages that no queue took.
	returned []uint32
	// configured describes a login, and lasting says that a session can outlive its leader.
	configured, lasting bool
	place               place
}

// place is what a consumer needs in order to go on under another leader.
type place struct {
	queue uint64
	// rank orders consumers by when they first started.
	rank     uint64
	position uint64
}

// Deliveries are messages for one consumer, with consecutive tags. They are only lent.
type Deliveries struct {
	Consumer *Consumer
	FirstTag uint64
	Items    []Item
	// Left is how many messages are still ready, after a get.
	Left int64
	// Cost must go to Session.Sent when the messages have left memory.
	Cost Cost

	channel         uint32
	consumerID      uint32
	noAck           bool
	queue, position uint64
	timeout         uint32
	// borrowed says that the messages are copies that came over a stream, which no queue keeps.
	borrowed bool
}

// Item is one delivery.
type Item struct {
	Entry      queue.Entry
	Properties wire.Properties
}

// Cost is the memory of deliveries that are on their way to a client.
type Cost struct {
	// Bytes counts against the session's window. Large is the size of the large messages, which are charged to the virtual host.
	Bytes, Large int64
}

// Add adds another cost.
func (c *Cost) Add(other Cost) {
	c.Bytes += other.Bytes
	c.Large += other.Large
}

var deliveriesPool = sync.Pool{New: func() any { return new(Deliveries) }}

func (d *Deliveries) recycle() {
	clear(d.Items)
	*d = Deliveries{Items: d.Items[:0]}
	deliveriesPool.Put(d)
}

func (d *Deliveries) releaseMessages() {
	for i := range d.Items {
		d.Items[i].Entry.Message.Release()
	}
}

type noticeKind uint8

const (
	// cancelled ends the consumer with that id.
	cancelled noticeKind = iota
	// evicted asks for the session to be closed.
	evicted
	// crowded says that others wait for the memory that the session's large deliveries take.
	crowded
	// replied says that the control call with that number needs nothing more.
	replied
)

type notice struct {
	kind    noticeKind
	channel uint32
	id      uint64
	reason  error
}

// state is a session as of its last answer.
type state struct {
	id uint64
	// user is empty until it has logged in, and vhost until it is open.
	user, vhost string
	configured  bool
	channels    []channelState
}

type channelState struct {
	id             uint32
	number         int
	sharedPrefetch int
	lastTag        uint64
	// failed says that it takes no more requests, and closing that it is sent no more deliveries.
	failed, closing bool
	consumers       []*Consumer
	claims          []claim
}

// claim is a delivery that the client holds, or has settled with a request that is not safe.
type claim struct {
	consumer *Consumer
	tag      uint64
	// settledBy is the number of that request, or 0.
	settledBy uint64
	// Its Seq is 0 if the message is known to have gone with an earlier leader.
	queue.Claim
}
