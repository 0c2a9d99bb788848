package queue

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// SeenPrefix starts the key of each definition that remembers a message id. The
// rest is the queue's id, a slash and the digest in base64; the value is when
// to forget it, as 8 big-endian bytes of Unix milliseconds.
const SeenPrefix = "seen/"

// DeduplicationHeader is a message's id, in place of the message-id property.
const DeduplicationHeader = "x-deduplication-header"

type digest [16]byte

// Sighting is a remembered message id.
type Sighting struct {
	Queue  uint64
	Until  int64
	digest digest
}

// window is the ids that a queue has taken lately.
type window struct {
	ids   map[digest]sighted
	order ring.Ring[Sighting]
}

type sighted struct {
	until  int64
	logged bool
}

var sightingPool ring.Pool[Sighting]

func (s Sighting) key() string { return s.digest.key(SeenPrefix, s.Queue) }

func (d digest) key(prefix string, queue uint64) string {
	return prefix + strconv.FormatUint(queue, 10) + "/" + base64.RawURLEncoding.EncodeToString(d[:])
}

// parseDigestDefinition undoes digest.key, and checks the size of the value.
func parseDigestDefinition(key string, value []byte, size int) (queue uint64, id digest, err error) {
	_, rest, _ := strings.Cut(key, "/")
	number, encoded, _ := strings.Cut(rest, "/")
	queue, numberErr := strconv.ParseUint(number, 10, 64)
	sum, err := base64.RawURLEncoding.DecodeString(encoded)
	if numberErr != nil || err != nil || len(sum) != len(id) || len(value) != size {
		return 0, id, fmt.Errorf("definition %q is malformed", key)
	}
	return queue, digest(sum), nil
}

// ParseSighting reads a definition whose key starts with SeenPrefix.
func ParseSighting(key string, value []byte) (Sighting, error) {
	queue, id, err := parseDigestDefinition(key, value, 8)
	if err != nil {
		return Sighting{}, err
	}
	return Sighting{queue, int64(binary.BigEndian.Uint64(value)), id}, nil
}

// Recall restores a sighting. They must come oldest first.
func (q *Queue) Recall(sighting Sighting) { q.sight(sighting, true) }

func (q *Queue) sight(sighting Sighting, logged bool) {
	if q.seen == nil {
		q.seen = &window{ids: map[digest]sighted{}}
	}
	q.seen.ids[sighting.digest] = sighted{sighting.Until, logged}
	q.seen.order.PushBack(&sightingPool, sighting)
}

func identify(m *message.Message, orMessageID bool) (digest, bool) {
	var id []byte
	if header, ok := m.Properties().Headers().Get(DeduplicationHeader); ok {
		id = []byte(header.String())
	} else if orMessageID {
		id = m.Properties().Get(wire.MessageID)
	}
	sum := sha256.Sum256(id)
	return digest(sum[:]), len(id) > 0
}

// Duplicate reports whether a message's id was remembered within the window.
func (q *Queue) Duplicate(s *Step, m *message.Message) bool {
	if q.seen == nil || q.settings.DeduplicationWindow == 0 {
		return false
	}
	id, ok := identify(m, q.settings.CacheSize == 0)
	earlier := q.seen.ids[id]
	// A transient original cannot stand in for a persistent copy.
	if !ok || earlier.until <= s.Now || q.logs(m) && !earlier.logged {
		return false
	}
	q.totals.Duplicates++
	return true
}

// Remember notes the id of a message that was accepted. The id is only as
// durable as the message, or a publisher could not send a lost one again.
func (q *Queue) Remember(s *Step, m *message.Message) {
	if q.settings.DeduplicationWindow == 0 {
		return
	}
	if id, ok := identify(m, q.settings.CacheSize == 0); ok {
		sighting := Sighting{q.id, s.Now + q.settings.DeduplicationWindow, id}
		if size := q.settings.CacheSize; size > 0 {
			own, _ := m.Properties().Headers().Get("x-cache-ttl")
			if ttl, _ := own.Int(); ttl > 0 {
				sighting.Until = s.Now + min(ttl, message.MaxTTL)
			}
			for q.seen != nil && int64(q.seen.order.Len()) >= size {
				q.forgetOldest(s)
			}
		}
		if q.sight(sighting, q.logs(m)); q.logs(m) {
			s.log.Set(sighting.key(), binary.BigEndian.AppendUint64(nil, uint64(sighting.Until)))
		}
	}
}

// forget drops the ids whose window has passed, and returns when to look again.
func (q *Queue) forget(s *Step, now int64) int64 {
	const gather = 1000 // milliseconds, so that ids go in batches
	for q.seen != nil {
		if q.seen.order.Len() == 0 {
			q.seen = nil
			break
		}
		if until := q.seen.order.At(0).Until; until > now {
			return until + gather
		}
		q.forgetOldest(s)
	}
	return Unlimited
}

func (q *Queue) forgetOldest(s *Step) {
	sighting := q.seen.order.PopFront()
	if latest := q.seen.ids[sighting.digest]; latest.until == sighting.Until {
		if delete(q.seen.ids, sighting.digest); q.durable {
			s.log.Unset(sighting.key())
		}
	}
}
