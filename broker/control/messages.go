package control

import "github.com/warren-mq/warren/broker/wire"

// The calls that handle messages. They need a management tag, and the rights
// that the same act needs over AMQP. Each answers once its effect is committed.
var (
	Publish = Call[Publication, Published]{"publish"}
	// Peek copies ready messages. It consumes, marks and reorders nothing.
	Peek  = Call[PeekRequest, Peeked]{"peek"}
	Purge = Call[PurgeRequest, Purged]{"purge"}
	// Move takes one bounded step, in which each message leaves the head of a
	// queue and enters another atomically. Call it again to go on. A step ends
	// early at a message that cannot move; if that is the first, the call fails with the reason.
	Move = Call[MoveRequest, Moved]{"move"}
)

// Properties are a message's properties, under the names of RabbitMQ's HTTP API.
type Properties struct {
	ContentType     string     `json:"content_type,omitempty"`
	ContentEncoding string     `json:"content_encoding,omitempty"`
	Headers         wire.Table `json:"headers,omitempty"`
	DeliveryMode    uint8      `json:"delivery_mode,omitempty"`
	Priority        uint8      `json:"priority,omitempty"`
	CorrelationID   string     `json:"correlation_id,omitempty"`
	ReplyTo         string     `json:"reply_to,omitempty"`
	Expiration      string     `json:"expiration,omitempty"`
	MessageID       string     `json:"message_id,omitempty"`
	Timestamp       uint64     `json:"timestamp,omitempty"`
	Type            string     `json:"type,omitempty"`
	UserID          string     `json:"user_id,omitempty"`
	AppID           string     `json:"app_id,omitempty"`
}

// Publication is a message to publish.
type Publication struct {
	VHost      string     `json:"vhost"`
	Exchange   string     `json:"exchange"`
	RoutingKey string     `json:"routingKey"`
	Properties Properties `json:"properties"`
	Body       []byte     `json:"body"`
}

// Published says whether any queue matched. A queue's refusal is an error.
type Published struct {
	Routed bool `json:"routed"`
}

// PeekDepth is how far into a queue a peek can reach.
const PeekDepth = 10_000

// PeekRequest asks for Count messages, after skipping Offset, in the order of delivery.
type PeekRequest struct {
	VHost  string `json:"vhost"`
	Queue  string `json:"queue"`
	Offset int    `json:"offset,omitempty"`
	Count  int    `json:"count"`
	// MaxBodyBytes, unless it is 0, cuts each body.
	MaxBodyBytes int `json:"maxBodyBytes,omitempty"`
	// From is where to begin in a stream. Unset is its oldest message.
	From Start `json:"from,omitempty"`
	// Waiting asks for the dead letters that cannot leave the queue, in place of the ready messages.
	Waiting bool `json:"waiting,omitempty"`
}

// Peeked holds fewer messages than were asked for if they are many or large.
type Peeked struct {
	Messages []Message `json:"messages"`
	Ready    int64     `json:"ready"`
	// Delayed messages wait for their time or for somewhere to go, and a purge deletes them too.
	Delayed int64 `json:"delayed"`
	// Waiting is how many of those have nowhere to go. Only they can be peeked at.
	Waiting int64 `json:"waiting,omitempty"`
}

// Message is a copy of a message in a queue.
type Message struct {
	Exchange    string     `json:"exchange"`
	RoutingKey  string     `json:"routingKey"`
	Redelivered bool       `json:"redelivered,omitempty"`
	Properties  Properties `json:"properties"`
	Body        []byte     `json:"body"`
	// Size is that of the whole body.
	Size int `json:"size"`
	// Ref names a ready message to Read, Remove and Move, for as long as it is in that queue.
	Ref string `json:"ref,omitempty"`
	// Arrived is when it entered the queue, in Unix milliseconds.
	Arrived int64 `json:"arrived,omitempty"`
	// Death is set for a dead letter.
	Death *Death `json:"death,omitempty"`
	// Fields repeats Properties, for people.
	Fields MessageFields `json:"fields,omitzero"`
}

// PurgeRequest names the queue whose ready and delayed messages are to be deleted.
type PurgeRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	// AtMost, if set, refuses with 406 when there are more than that.
	AtMost *int64 `json:"atMost,omitempty"`
}

// Purged counts the messages deleted.
type Purged struct {
	Purged int64 `json:"purged"`
}

// MoveRequest moves up to Count messages. So that messages which die again are
// not chased for ever, begin with the queue's length and count down.
type MoveRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	// To is a queue. If it is empty, each message returns to the queue that it last died in.
	To    string `json:"to,omitempty"`
	Count int64  `json:"count"`
	// Refs, in place of Count, moves exactly those ready messages or, if one cannot move, none.
	Refs []string `json:"refs,omitempty"`
	// Waiting moves the dead letters that cannot leave the queue, in place of the ready messages. It needs To.
	Waiting bool `json:"waiting,omitempty"`
}

// Moved is the outcome of one step.
type Moved struct {
	Moved int64 `json:"moved"`
	// Remaining is how many of the kind that was asked for are still in the queue.
	Remaining int64 `json:"remaining"`
}

// ExchangeName undoes the alias that the default exchange goes by where a name cannot be empty.
func ExchangeName(name string) string {
	if name == "amq.default" {
		return ""
	}
	return name
}
