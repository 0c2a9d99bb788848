package control

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// The calls that manage the group. Members are named by their advertised address.
var (
	GetGroup = Call[None, Group]{"group.get"}
	// SetRoster stores the addresses that should be members, and returns. The
	// leader then works towards it a member at a time, learners first, handing
	// over before it removes itself. Only a node on the roster may join.
	SetRoster = Call[Roster, None]{"group.roster"}
	// TransferLeadership starts a handover, which closes client connections,
	// possibly before the answer is sent.
	TransferLeadership = Call[Transfer, None]{"group.transfer"}
	// SetLevel holds the feature level, lets it go or raises it, and returns once that is committed.
	SetLevel = Call[LevelChange, None]{"group.level"}
)

// Roster is the wanted membership.
type Roster struct {
	Addresses []string `json:"addresses"`
}

// Transfer names the next leader. An empty address picks the member that is furthest along.
type Transfer struct {
	To string `json:"to,omitempty"`
}

// LevelChange is what to do about the feature level.
type LevelChange struct {
	Action LevelAction `json:"action"`
}

// LevelAction is one of the ways to steer the feature level.
type LevelAction string

// The actions of a LevelChange.
const (
	// HoldLevel keeps the level where it is, across restarts and changes of leader.
	HoldLevel LevelAction = "hold"
	// ReleaseLevel ends a hold, so that the level rises after the healthy period.
	ReleaseLevel LevelAction = "release"
	// RaiseLevel ends a hold and raises the level at once. It is refused unless
	// every member is reachable and supports the higher level.
	RaiseLevel LevelAction = "raise"
)

// Group is the leader's view of its group.
type Group struct {
	ID      string   `json:"id"`
	Term    uint64   `json:"term"`
	Commit  uint64   `json:"commit"`
	Roster  []string `json:"roster"`
	Members []Member `json:"members"`

	// Level is the feature level in force. The first release leaves it 0, which means 1.
	Level uint32 `json:"level,omitempty"`
	// LevelHeld says that HoldLevel is in force.
	LevelHeld bool `json:"levelHeld,omitempty"`
	// LevelReason says why the level is below the highest that the leader's release has, in
	// words that can follow "because". It is empty when there is nothing to wait for.
	LevelReason string `json:"levelReason,omitempty"`
}

// Member is one member of a Group.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Leader  bool   `json:"leader,omitempty"`
	Voter   bool   `json:"voter"`
	// Reachable says that the leader has heard from it lately.
	Reachable bool `json:"reachable"`
	// CaughtUp says that it is reachable and follows closely enough to take over.
	CaughtUp bool `json:"caughtUp"`
	// Damaged says that it has found some of its stored data unreadable. It is
	// replaced as soon as the group can spare it and has a sound copy.
	Damaged bool `json:"damaged,omitempty"`
	// Lag is the number of committed log entries that it lacks.
	Lag uint64 `json:"lag"`
	// MaxLevel is the highest feature level that it accepts, or 0 if the leader has not heard.
	MaxLevel uint32 `json:"maxLevel,omitempty"`
}

// Every node answers these HTTP paths itself, with or without a leader.
const (
	HealthPath = "/healthz"
	// ReadyPath answers 200 on a member that leads, or follows a leader and has caught up.
	ReadyPath = "/readyz"
	// NodePath answers GET with a Node.
	NodePath = "/node"
	// BootstrapPath takes a POST whose body is a BootstrapGrant. The node starts
	// a group of itself (204), unless it has data (409) or the grant is wrong (403).
	BootstrapPath = "/node/bootstrap"
)

// Node is what one node says of itself.
type Node struct {
	Address string `json:"address"`
	Version string `json:"version"`
	// Group is empty until the node has started or joined one.
	Group  string `json:"group,omitempty"`
	Leader string `json:"leader,omitempty"`
	// Level is the feature level of its data, or 0 while it has none. MaxLevel is the
	// highest that its release can read. The first release leaves both 0, and is at level 1.
	Level    uint32 `json:"level,omitempty"`
	MaxLevel uint32 `json:"maxLevel,omitempty"`
	// Nonce is new with each process, so that a grant cannot be replayed.
	Nonce string `json:"nonce"`
}

// BootstrapGrant proves to the process with that nonce that the caller holds the
// cluster secret: the contents of --cluster-secret-file, less surrounding space.
func BootstrapGrant(secret []byte, nonce string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("warren bootstrap " + nonce))
	return hex.EncodeToString(mac.Sum(nil))
}
