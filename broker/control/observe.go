package control

import (
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

// The calls that show what the broker is doing. They need a management tag, and
// cover the virtual hosts that the caller may see.
var (
	GetOverview = Call[None, Overview]{"overview"}
	GetHistory  = Call[HistoryRequest, History]{"history"}
	GetTopology = Call[TopologyRequest, Topology]{"topology"}
	// TraceRoute says where a message would go, and why. It publishes nothing.
	TraceRoute = Call[RouteRequest, Trace]{"route"}
)

// Overview sums up a broker.
type Overview struct {
	Version string `json:"version"`
	// Since is when the present leader took over.
	Since   time.Time    `json:"since"`
	Objects ObjectCounts `json:"objects"`
	Counts  Counts       `json:"counts"`
	Rates   Rates        `json:"rates"`
	Alarms  []string     `json:"alarms,omitempty"`
	// Kept is the part of the ready messages that streams retain, and so is no backlog.
	Kept int64 `json:"kept,omitempty"`
	// Blocked lists the virtual hosts whose publishers wait now.
	Blocked []Blocked `json:"blocked,omitempty"`
	// Level is the feature level in force. The first release leaves it out.
	Level uint32 `json:"level,omitempty"`
	// Group, Memory and Disk are shown to monitors and administrators.
	Group  *Group `json:"group,omitempty"`
	Memory Usage  `json:"memory,omitzero"`
	Disk   Usage  `json:"disk,omitzero"`
}

// Blocked says why a virtual host's publishers wait.
type Blocked struct {
	VHost   string   `json:"vhost"`
	Reasons []string `json:"reasons"`
}

// ObjectCounts says how many there are of each kind.
type ObjectCounts struct {
	VirtualHosts int `json:"vhosts"`
	Exchanges    int `json:"exchanges"`
	Queues       int `json:"queues"`
	Connections  int `json:"connections"`
	Channels     int `json:"channels"`
}

// Rates are messages a second, over the last few seconds.
type Rates struct {
	Published  float64 `json:"published"`
	Delivered  float64 `json:"delivered"`
	Acked      float64 `json:"acked"`
	Unroutable float64 `json:"unroutable"`
}

// Usage is bytes in use, out of a limit.
type Usage struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// HistoryRequest names a queue, an exchange, or neither for the totals.
type HistoryRequest struct {
	VHost    string `json:"vhost,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Exchange string `json:"exchange,omitempty"`
}

// History is the last few minutes, oldest first. That of a quiet object begins when it is first asked for.
type History struct {
	Samples []Sample `json:"samples"`
}

// Sample is one moment of a History.
type Sample struct {
	Time int64 `json:"time"` // Unix milliseconds
	Counts
	Rates
}

// TopologyRequest asks for a virtual host's topology, or a part of it.
type TopologyRequest struct {
	VHost string `json:"vhost"`
	// Search keeps the objects whose names contain it, with what feeds them and what they feed.
	Search string `json:"search,omitempty"`
	// Limit, unless it is 0, is the most queues and the most exchanges to return.
	Limit int `json:"limit,omitempty"`
	// Include names queues to keep whatever Search and Limit say.
	Include []string `json:"include,omitempty"`
	// IncludeExchanges does the same for exchanges.
	IncludeExchanges []string `json:"includeExchanges,omitempty"`
}

// Topology is a virtual host's exchanges, queues and bindings, ordered by name.
// The default exchange is named "", and its bindings are implied.
type Topology struct {
	VHost     string             `json:"vhost"`
	Exchanges []TopologyExchange `json:"exchanges"`
	Queues    []TopologyQueue    `json:"queues"`
	Bindings  []TopologyBinding  `json:"bindings"`
	// Omitted counts the queues and exchanges that Limit left out.
	Omitted int `json:"omitted,omitempty"`
}

// TopologyExchange is an exchange, with the arguments in force.
type TopologyExchange struct {
	Name      string     `json:"name"`
	Type      string     `json:"type"`
	Internal  bool       `json:"internal,omitempty"`
	Alternate string     `json:"alternate,omitempty"`
	Arguments wire.Table `json:"arguments,omitempty"`
	ManagedBy string     `json:"managedBy,omitempty"`
	// Policy and OperatorPolicy name the policies that govern it.
	Policy         string `json:"policy,omitempty"`
	OperatorPolicy string `json:"operatorPolicy,omitempty"`
	// Rate is the messages a second that clients publish to it.
	Rate float64 `json:"rate"`
	// Unroutable counts the messages that reached no queue from it, under this leader.
	Unroutable int64 `json:"unroutable,omitempty"`
	// Waiting counts its delayed messages that are due and have nowhere to go, and WaitingReason says why.
	Waiting       int64  `json:"waiting,omitempty"`
	WaitingReason string `json:"waitingReason,omitempty"`
	// Damaged counts those that cannot be read.
	Damaged int64 `json:"damaged,omitempty"`
}

// TopologyQueue is a queue, with the arguments in force.
type TopologyQueue struct {
	Name       string      `json:"name"`
	Type       string      `json:"type"`
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`
	Arguments  wire.Table  `json:"arguments,omitempty"`
	ManagedBy  string      `json:"managedBy,omitempty"`
	// Policy and OperatorPolicy name the policies that govern it.
	Policy         string `json:"policy,omitempty"`
	OperatorPolicy string `json:"operatorPolicy,omitempty"`
	Counts
	Rates   Rates   `json:"rates"`
	Verdict Verdict `json:"verdict,omitzero"`
}

// DeadLetter is where a queue's dead letters go. With no key they keep their own.
type DeadLetter struct {
	Exchange   string  `json:"exchange"`
	RoutingKey *string `json:"routingKey,omitempty"`
}

// TopologyBinding is a binding.
type TopologyBinding struct {
	Route
	Arguments wire.Table `json:"arguments,omitempty"`
	// ArgumentsLiteral is Arguments as people read them.
	ArgumentsLiteral string `json:"argumentsLiteral,omitempty"`
	ManagedBy        string `json:"managedBy,omitempty"`
}

// RouteRequest is as much of a message as routing looks at.
type RouteRequest struct {
	VHost      string     `json:"vhost"`
	Exchange   string     `json:"exchange"`
	RoutingKey string     `json:"routingKey"`
	Headers    wire.Table `json:"headers,omitempty"`
	// A consistent-hash exchange may look at one of these.
	MessageID     string `json:"message_id,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	Timestamp     uint64 `json:"timestamp,omitempty"`
	// Limit, unless it is 0, is the most queues to name, and the most bindings to queues to list as taken.
	Limit int `json:"limit,omitempty"`
}

// Trace is the way that a message would take.
type Trace struct {
	// Queues get one copy each. They are ordered by name.
	Queues []string `json:"queues"`
	// Steps are the bindings of each exchange that the message reaches, in the
	// order of arrival. Of an exchange's bindings that do not match, only the first 100 are listed.
	Steps []Step `json:"steps"`
	// Hashed names the properties that exchanges on the way hash. A message with other values of them may go elsewhere.
	Hashed []string `json:"hashed,omitempty"`
	// OmittedQueues counts the queues that Limit left out.
	OmittedQueues int `json:"omittedQueues,omitempty"`
}

// Step is one binding, or the way to an alternate exchange, and whether the message takes it.
type Step struct {
	TopologyBinding
	Alternate bool   `json:"alternate,omitempty"`
	Matched   bool   `json:"matched"`
	Reason    string `json:"reason"`
}
