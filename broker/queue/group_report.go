package queue

import (
	"bytes"
	"cmp"

	"github.com/warren-mq/warren/broker/internal/top"
)

const (
	// MaxShownKey is how many bytes of a key a report has. All of a key counts in telling groups apart.
	MaxShownKey = 64
	// stuckAfter is how many milliseconds a message may hold its group, with no failure, before the group counts as stuck.
	stuckAfter = 10_000
)

// GroupState says what the first message of a group is doing.
type GroupState uint8

// The states of a group.
const (
	GroupReady GroupState = iota
	GroupDelivered
	GroupRetrying
	GroupDeadLettering
)

func (s GroupState) String() string {
	return [...]string{"ready", "delivered", "retrying", "dead-lettering"}[s]
}

// GroupReport describes a queue's groups.
type GroupReport struct {
	GroupBy GroupBy
	// Groups counts the keys that have a message, Held those of them that have no turn, and StuckGroups those that are stuck.
	Groups, Held, StuckGroups int64
	// Ungrouped counts the ready messages with no key, and Unsorted those whose keys have not been looked at yet.
	Ungrouped, Unsorted int64
	// Paused says that nothing is delivered, until the keys of earlier deliveries and retries are known.
	Paused bool
	// Deepest has the groups with the most messages. Stuck has those whose first
	// message has failed, or has been out for long, with the longest wait first.
	Deepest, Stuck []GroupInfo
}

// GroupInfo describes one group.
type GroupInfo struct {
	Key string
	// Messages counts the one that holds it too.
	Messages int64
	State    GroupState
	// Attempts is how often its first message has come back, on a queue that counts that.
	Attempts int64
	// HeldFor is the milliseconds since that message was first handed out, or 0.
	HeldFor int64
}

// GroupReport lists up to limit of the deepest groups, and as many stuck ones. The limit is at least 1.
func (q *Queue) GroupReport(limit int, now int64) GroupReport {
	gs := q.groups
	if gs == nil {
		return GroupReport{}
	}
	report := GroupReport{GroupBy: q.settings.GroupBy, Unsorted: q.ready - gs.count, Paused: int64(len(gs.holders)) < q.unacked+q.delayed.count}
	byKey := func(a, b *group) int { return bytes.Compare(a.key[:], b.key[:]) }
	deepest := top.New(limit, func(a, b *group) int { return cmp.Or(cmp.Compare(b.messages(), a.messages()), byKey(a, b)) })
	stuck := top.New(limit, func(a, b *group) int { return cmp.Or(cmp.Compare(a.heldAt, b.heldAt), byKey(a, b)) })
	for _, g := range gs.all {
		if g.id&hasKey == 0 {
			report.Ungrouped += g.depth()
			continue
		}
		report.Groups++
		deepest.Offer(g)
		if g.holders > 0 {
			report.Held++
		}
		if g.heldAt != 0 && (g.attempts > 0 || now-g.heldAt >= stuckAfter) {
			report.StuckGroups++
			stuck.Offer(g)
		}
	}
	for _, g := range deepest.Sorted() {
		report.Deepest = append(report.Deepest, g.info(now))
	}
	for _, g := range stuck.Sorted() {
		report.Stuck = append(report.Stuck, g.info(now))
	}
	return report
}

func (g *group) messages() int64 { return g.depth() + int64(g.holders) }

func (g *group) info(now int64) GroupInfo {
	info := GroupInfo{Key: string(g.key[:g.keyLength]), Messages: g.messages(), Attempts: int64(g.attempts)}
	if g.holders > 0 {
		info.State = g.state
	}
	if g.heldAt != 0 {
		info.HeldFor = max(now-g.heldAt, 0)
	}
	return info
}
