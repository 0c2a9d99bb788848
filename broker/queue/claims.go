package queue

import (
	"encoding/binary"

	"github.com/warren-mq/warren/broker/message"
)

// ClaimPrefix starts the key of each definition that says which message holds an id, under
// x-message-deduplication. The rest is as for SeenPrefix. The value is the message's
// number, as 8 big-endian bytes, and its priority.
const ClaimPrefix = "claim/"

// Claim is a message's hold on its id, which lasts until it leaves the queue.
type Claim struct {
	Queue    uint64
	digest   digest
	seq      uint64
	priority uint8
	logged   bool
}

// claims are the ids of the messages that a queue holds.
type claims struct {
	ids   map[digest]struct{}
	bySeq map[uint64]Claim
}

func (c *claims) has(id digest) (taken bool) {
	if c != nil {
		_, taken = c.ids[id]
	}
	return taken
}

func (c Claim) key() string { return c.digest.key(ClaimPrefix, c.Queue) }

// ParseClaim reads a definition whose key starts with ClaimPrefix.
func ParseClaim(key string, value []byte) (Claim, error) {
	queue, id, err := parseDigestDefinition(key, value, 9)
	if err != nil {
		return Claim{}, err
	}
	return Claim{queue, id, binary.BigEndian.Uint64(value), value[8], true}, nil
}

// Reclaim restores a claim.
func (q *Queue) Reclaim(c Claim) {
	if q.claims == nil {
		q.claims = &claims{map[digest]struct{}{}, map[uint64]Claim{}}
	}
	q.claims.ids[c.digest], q.claims.bySeq[c.seq] = struct{}{}, c
}

// Claimed reports whether a message in the queue has the id of this one.
func (q *Queue) Claimed(m *message.Message) bool {
	if q.claims == nil || !q.settings.UniqueIDs {
		return false
	}
	if id, ok := identify(m, false); !ok || !q.claims.has(id) {
		return false
	}
	q.totals.Duplicates++
	return true
}

// claim gives an entry its message's id, unless another has it: a dead letter enters regardless.
func (q *Queue) claim(s *Step, e *Entry, m *message.Message) {
	id, ok := identify(m, false)
	if !ok || q.claims.has(id) {
		return
	}
	c := Claim{q.id, id, e.Seq, e.Priority, e.Home() == InLog}
	if q.Reclaim(c); c.logged {
		s.log.Set(c.key(), append(binary.BigEndian.AppendUint64(nil, c.seq), c.priority))
	}
}

// FreeIDs frees the ids of the messages that Settle is about to end.
func (q *Queue) FreeIDs(s *Step, settlements []Settlement) {
	for i := 0; q.claims != nil && i < len(settlements); i++ {
		if outcome := settlements[i].Outcome; outcome == Acknowledged || outcome == Discarded {
			q.unclaim(s, settlements[i].Entry.Seq)
		}
	}
}

// unclaim frees the id of a message that is leaving, if it has one.
func (q *Queue) unclaim(s *Step, seq uint64) {
	c, ok := q.claims.bySeq[seq]
	if !ok {
		return
	}
	if c.logged {
		s.log.Unset(c.key())
	}
	delete(q.claims.ids, c.digest)
	if delete(q.claims.bySeq, seq); len(q.claims.bySeq) == 0 {
		q.claims = nil
	}
}

// unclaimIf frees the ids of messages that leave without an entry.
func (q *Queue) unclaimIf(s *Step, leaves func(Claim) bool) {
	if q.claims == nil {
		return
	}
	for seq, c := range q.claims.bySeq {
		if leaves(c) {
			q.unclaim(s, seq)
		}
	}
}

func anyClaim(Claim) bool { return true }

func (q *Queue) inTail(c Claim) bool {
	t := &q.lane(c.priority).tail
	return t.count > 0 && t.from <= c.seq && c.seq <= t.last && t.has(c.seq)
}
