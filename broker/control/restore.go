package control

// The paths that bring part of a backup into a running broker. They are for administrators.
const (
	// RestorePath takes a Restoration, and answers with Prepared.
	RestorePath = "/api/restore"
	// RestoreBatchPath takes records of the log: puts, each after its note and number if it has a note or follows a gap, and ids.
	// Its query has the vhost, and the target in JSON.
	RestoreBatchPath = "/api/restore-batch"
)

// A batch ends when it has reached either limit.
const (
	RestoreBatchBytes   = 4 << 20
	RestoreBatchRecords = 4096
)

// Selection is one virtual host of a backup, or one queue in it.
type Selection struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue,omitempty"`
	// As is another name for the queue or, if none is named, for the virtual host.
	As string `json:"as,omitempty"`
}

// Restoration asks a broker to make what it lacks of a selection.
type Restoration struct {
	Selection
	// Backup is the name of the backup.
	Backup string `json:"backup"`
	// Metadata is the selection's keys and values, as the log stores them.
	Metadata map[string][]byte `json:"metadata"`
	// First has the number of the first message of each queue and exchange that holds any, by its id in the backup.
	First map[uint64]uint64 `json:"first"`
	// Messages has how many each of those holds.
	Messages map[uint64]int64 `json:"messages"`
	// HasIDs has the ids of the queues and exchanges that remember deduplication ids.
	HasIDs map[uint64]bool `json:"hasIDs,omitempty"`
}

// Prepared says what a Restoration has made, and where its messages are to go.
type Prepared struct {
	VHost   string          `json:"vhost"`
	Created RestoredObjects `json:"created"`
	// Targets has the queues before the exchanges, whose delayed messages may go on to them.
	Targets []RestoreTarget `json:"targets"`
	// Omitted names the queues that cannot be restored, with the reasons.
	Omitted []string `json:"omitted,omitempty"`
}

// RestoredObjects counts what a broker lacked.
type RestoredObjects struct {
	VHosts      int `json:"vhosts"`
	Permissions int `json:"permissions"`
	Policies    int `json:"policies"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
	Bindings    int `json:"bindings"`
}

// RestoreTarget is a queue, or an exchange that holds messages or ids.
type RestoreTarget struct {
	Name     string `json:"name"`
	Exchange bool   `json:"exchange,omitempty"`
	// Source is its id in that Backup, and ID that in the broker.
	Backup string `json:"backup"`
	Source uint64 `json:"source"`
	ID     uint64 `json:"id"`
	// Created says that it is new, and so is to get its deduplication ids too.
	Created bool `json:"created,omitempty"`
	// Done is how many of its messages have been restored: by an earlier run that stopped, or by the batches before this one.
	Done int64 `json:"done,omitempty"`
	// More says that another batch follows this one.
	More bool `json:"more,omitempty"`
}
