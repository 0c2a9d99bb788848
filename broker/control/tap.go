package control

import "time"

// The calls that show what passes an exchange. They need a management tag and the right to read the
// exchange, and leave out the routing keys that the caller could not bind a queue to.
var (
	// GetUnroutable lists the last few messages that an exchange could not route.
	GetUnroutable = Call[ExchangeRequest, Unroutables]{"unroutable"}
	// OpenTap starts to keep copies of messages, for ReadTap. They are dropped when there is no room for them.
	OpenTap = Call[TapRequest, Tap]{"tap"}
	// ReadTap takes the copies so far, and answers at once. It fails with 404 when the tap has ended.
	ReadTap = Call[Tap, Tapped]{"tap-read"}
	// CloseTap ends a tap, as do a change of leader and TapPatience with no read.
	CloseTap = Call[Tap, None]{"untap"}
)

const (
	// TapPatience is how long a tap lasts with no read.
	TapPatience = 15 * time.Second
	// MaxTappedBody is how much of each body a tap keeps at most.
	MaxTappedBody = 64 << 10
)

// ExchangeRequest names an exchange.
type ExchangeRequest struct {
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
}

// Unroutable counts the messages that reached no queue from an exchange.
type Unroutable struct {
	Count int64 `json:"count"`
	// LastAt is when the last came, in Unix milliseconds, if that was under this leader.
	LastAt int64 `json:"lastAt,omitempty"`
}

// Unroutables is the count, with the latest of each recent key and publisher, newest first.
type Unroutables struct {
	Unroutable
	Recent []Miss `json:"recent"`
}

// Miss is a message that reached no queue.
type Miss struct {
	Time       int64  `json:"time"` // Unix milliseconds
	RoutingKey string `json:"routingKey"`
	Sender
}

// Sender is who gave a message to an exchange: a user, or the queue that it left as a dead letter.
type Sender struct {
	User string `json:"user,omitempty"`
	// Connection is the client's address. It is left out unless the caller may see that connection.
	Connection string `json:"connection,omitempty"`
	FromQueue  string `json:"fromQueue,omitempty"`
}

// TapRequest says what to keep copies of.
type TapRequest struct {
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	// RoutingKey is a pattern, as in a binding to a topic exchange. Empty matches every key.
	RoutingKey string `json:"routingKey,omitempty"`
	// MaxBodyBytes cuts each body. It is MaxTappedBody if it is 0, or more than that.
	MaxBodyBytes int `json:"maxBodyBytes,omitempty"`
}

// Tap names an open tap, which only the user who opened it can use.
type Tap struct {
	VHost string `json:"vhost"`
	ID    string `json:"id"`
}

// Tapped is what a tap has seen since it was last read.
type Tapped struct {
	Messages []TappedMessage `json:"messages"`
	// Dropped counts the copies that there was no room for. Their messages went on as usual.
	Dropped int64 `json:"dropped"`
}

// TappedMessage is a message as it passed.
type TappedMessage struct {
	Message
	Sender
	// Queues are the first few of those that it was routed to, and Routed is how many there were.
	Queues []string `json:"queues"`
	Routed int      `json:"routed"`
}
