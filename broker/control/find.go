package control

// The calls that search a queue and act on single messages. They need a management tag, and the right to read the queue.
var (
	// Find takes one bounded step through a queue's ready messages, and changes nothing. Call it again with its cursor to go on.
	Find = Call[FindRequest, Found]{"find"}
	// Read copies one ready message, with its whole body.
	Read = Call[ReadRequest, Message]{"read"}
	// Remove deletes exactly the messages that are named or, if one is no longer ready, none.
	Remove = Call[RemoveRequest, Removed]{"remove"}
)

// The most messages that one call may name, and the most bytes that they may have beyond the first.
const (
	MaxRefs     = 1000
	MaxRefBytes = 8 << 20
)

// Filter chooses the messages that meet all that is set in it.
type Filter struct {
	// ID is a message id or a correlation id.
	ID string `json:"id,omitempty"`
	// Headers are compared as text, so "7" finds both the number and the string.
	Headers map[string]string `json:"headers,omitempty"`
	// Text is looked for in the body.
	Text       string `json:"text,omitempty"`
	RoutingKey string `json:"routingKey,omitempty"`
	// DiedIn and Reason are those of a dead letter's last death.
	DiedIn string `json:"diedIn,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// FindRequest asks for the next step of a search.
type FindRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	Filter
	// Cursor is that of the step before, or empty for the first.
	Cursor string `json:"cursor,omitempty"`
	// Skip is how many matches to pass over.
	Skip int64 `json:"skip,omitempty"`
	// Count ends the step once so many messages have been returned. With 0 the matches are only counted.
	Count int `json:"count"`
	// MaxBodyBytes, unless it is 0, cuts each body.
	MaxBodyBytes int `json:"maxBodyBytes,omitempty"`
}

// Found is what one step of a search came upon.
type Found struct {
	Messages []Message `json:"messages"`
	// Scanned counts the messages that the step looked at, and Matched those that met the filter, skipped or not.
	Scanned int64 `json:"scanned"`
	Matched int64 `json:"matched"`
	// Deaths counts the dead letters among the matches.
	Deaths []Deaths `json:"deaths,omitempty"`
	// Ready is how many messages there are to search. The Unacked and the Delayed are not searched.
	Ready   int64 `json:"ready"`
	Unacked int64 `json:"unacked"`
	Delayed int64 `json:"delayed"`
	// Waiting counts those of the Delayed that are dead letters which cannot leave.
	Waiting int64 `json:"waiting,omitempty"`
	// Cursor is empty after the last step. A search leaves out the messages that arrived after its first.
	Cursor string `json:"cursor,omitempty"`
}

// Deaths is a number of dead letters that last died in one queue, for one reason.
type Deaths struct {
	Queue  string `json:"queue"`
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}

// Death is a dead letter's last death. Count is how often it has died there for that reason.
type Death struct {
	Deaths
	// Exchange and RoutingKeys are those that it had in that queue.
	Exchange    string   `json:"exchange"`
	RoutingKeys []string `json:"routingKeys"`
	// Time is that of the first such death, in Unix milliseconds.
	Time int64 `json:"time"`
}

// ReadRequest names a message by its Ref.
type ReadRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	Ref   string `json:"ref"`
}

// RemoveRequest names messages by their Refs.
type RemoveRequest struct {
	VHost string   `json:"vhost"`
	Queue string   `json:"queue"`
	Refs  []string `json:"refs"`
}

// Removed counts the messages deleted.
type Removed struct {
	Removed int `json:"removed"`
}
