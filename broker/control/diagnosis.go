package control

// Diagnose lists the queues that need a look, the worst first. It needs a management tag.
var Diagnose = Call[DiagnoseRequest, Diagnoses]{"diagnose"}

// DiagnoseRequest covers one virtual host or, with none, all that the caller sees.
type DiagnoseRequest struct {
	VHost string `json:"vhost,omitempty"`
	// Queue asks for that one alone, however well it does.
	Queue string `json:"queue,omitempty"`
	// Limit is the most queues to return: 20 unless it is set, and at most 1,000.
	Limit int `json:"limit,omitempty"`
}

// Diagnoses is the answer to Diagnose. Omitted counts the queues that the limit left out.
type Diagnoses struct {
	Queues  []DiagnosedQueue `json:"queues"`
	Omitted int              `json:"omitted,omitempty"`
}

// DiagnosedQueue is a queue with the broker's judgement of it.
type DiagnosedQueue struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	Counts
	Diagnosis Diagnosis `json:"diagnosis"`
}

// State is what is becoming of a queue's messages.
type State string

// The states.
const (
	Empty     State = "empty"
	KeepingUp State = "keeping_up"
	Draining  State = "draining"
	Growing   State = "growing"
	Stuck     State = "stuck"
	Retrying  State = "retrying"
	Dropping  State = "dropping"
)

// Cause is why a queue is in its state.
type Cause string

// The causes.
const (
	NoConsumer       Cause = "no_consumer"
	StuckConsumer    Cause = "stuck_consumer"
	StuckGroup       Cause = "stuck_group"
	SlowConsumers    Cause = "slow_consumers"
	Retries          Cause = "retries"
	Rejections       Cause = "rejections"
	DeadLetterTarget Cause = "dead_letter_target"
	OverQuota        Cause = "quota"
	LengthLimit      Cause = "length_limit"
	Expiry           Cause = "expiry"
	Damage           Cause = "damaged"
)

// Severity says how much a queue needs a look.
type Severity int

// The severities.
const (
	Fine Severity = iota
	Warning
	Bad
)

// Verdict is the part of a diagnosis that stays the same while nothing changes.
type Verdict struct {
	State    State    `json:"state"`
	Cause    Cause    `json:"cause,omitempty"`
	Severity Severity `json:"severity"`
}

// Diagnosis is the broker's judgement of a queue.
type Diagnosis struct {
	Verdict
	// Summary says the same in a sentence or two.
	Summary string `json:"summary"`
	// Growth is the change of its depth in a second.
	Growth float64 `json:"growth"`
	// EmptyIn is how many seconds a draining queue will take, if that can be told.
	EmptyIn int64 `json:"emptyIn,omitempty"`
	// Stuck lists the first few stuck consumers. A list of all queues leaves it out.
	Stuck []StalledConsumer `json:"stuck,omitempty"`
}

// StalledConsumer is a consumer that holds messages and has settled none for Seconds.
type StalledConsumer struct {
	Tag     string `json:"tag"`
	Unacked int    `json:"unacked"`
	Seconds int64  `json:"seconds"`
	// These are left out unless the caller may see the connection. ConnectionName is the one that its client gave.
	Connection     string `json:"connection,omitempty"`
	ConnectionName string `json:"connectionName,omitempty"`
	User           string `json:"user,omitempty"`
}
