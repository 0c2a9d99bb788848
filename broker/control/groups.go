package control

// GetGroups describes a queue's message groups. It needs the right to read the queue, since keys are part of messages.
var GetGroups = Call[GroupsRequest, Groups]{"groups"}

// The number of groups in each list of an answer.
const (
	DefaultGroupsLimit = 10
	MaxGroupsLimit     = 1000
)

// GroupsRequest asks for Limit of the deepest groups and as many stuck ones, or for DefaultGroupsLimit if that is 0.
type GroupsRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	Limit int    `json:"limit,omitempty"`
}

// Groups is the answer to GetGroups. It is also a page of the HTTP API, whose style its names follow.
type Groups struct {
	// GroupBy is empty if the queue has no groups.
	GroupBy string `json:"group_by"`
	// Groups counts the keys that have a message. Held of them have one that is out, or is being retried or dead-lettered.
	Groups      int64 `json:"groups"`
	Held        int64 `json:"held"`
	StuckGroups int64 `json:"stuck_groups"`
	// Ungrouped counts the ready messages with no key, and Unsorted those whose keys have not been read yet.
	Ungrouped int64 `json:"ungrouped"`
	Unsorted  int64 `json:"unsorted"`
	// Paused says that nothing is delivered, until the keys of earlier deliveries and retries are known.
	Paused  bool           `json:"paused"`
	Deepest []MessageGroup `json:"deepest"`
	// Stuck has those whose first message has failed, or has been out for 10 s, with the longest wait first.
	Stuck []MessageGroup `json:"stuck"`
}

// MessageGroup is the messages of one key.
type MessageGroup struct {
	// Key is cut at 64 bytes.
	Key      string `json:"key"`
	Messages int64  `json:"messages"`
	// State is that of the first message: ready, delivered, retrying or dead-lettering.
	State string `json:"state"`
	// Attempts is how often that message has come back, and HeldMilliseconds the time since it was first delivered.
	Attempts         int64 `json:"attempts"`
	HeldMilliseconds int64 `json:"held_ms"`
}
