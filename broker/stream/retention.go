package stream

import (
	"maps"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
)

// Retention says what a stream keeps. Either limit may be queue.Unlimited.
type Retention struct {
	MaxAge   int64 // milliseconds
	MaxBytes int64
}

// Forever keeps everything.
var Forever = Retention{queue.Unlimited, queue.Unlimited}

const (
	// trimInterval is the least time between two trims, in milliseconds, unless the stream is urgentExcess over its size.
	trimInterval = 500
	urgentExcess = 4 << 20
	// maxTrimmed bounds the messages that one trim removes.
	maxTrimmed = 1 << 16
)

type retention struct {
	Retention
	// oldest is at most the arrival time of the first message.
	oldest    int64
	notBefore int64
	// fruitless says that the last trim removed nothing, perhaps since it was not committed yet.
	trimming, fruitless bool
}

// Retain changes the limits.
func (s *Stream) Retain(limits Retention) { s.retention.Retention = limits }

// TrimAt is when NextTrim has something to do, or queue.Unlimited.
func (s *Stream) TrimAt() int64 {
	r := &s.retention
	switch excess := s.bytes - r.MaxBytes; {
	case r.trimming || s.count == 0:
		return queue.Unlimited
	case excess > urgentExcess && s.count > 1 && !r.fruitless:
		return 0
	case excess > 0 && s.count > 1:
		return r.notBefore
	case r.MaxAge != queue.Unlimited:
		return max(r.oldest+r.MaxAge, r.notBefore)
	default:
		return queue.Unlimited
	}
}

// Trim finds the oldest messages that are past a limit. It takes their sizes from the
// index, and reads only the few that it needs in order to find a time.
type Trim struct {
	lane journal.LaneID
	// The stream's messages are from <= seq < to.
	from, to uint64
	// excess is how many bytes must go. A message must go too if it arrived before since, and all have if lastTime is.
	excess, since, oldest, lastTime int64

	// The result is that many messages and bytes, before reached.
	reached      uint64
	count, bytes int64
}

// NextTrim returns the trim that is due, or nil. There is one at a time, and Trimmed must follow it.
func (s *Stream) NextTrim(now int64) *Trim {
	if s.TrimAt() > now {
		return nil
	}
	r := &s.retention
	r.trimming = true
	t := &Trim{lane: Lane(s.id), from: s.first, to: s.next, reached: s.first, oldest: r.oldest, lastTime: s.lastTime}
	t.excess, t.since = s.bytes-r.MaxBytes, max(now-r.MaxAge+1, 0)
	return t
}

// Read does the trim's reading. It passes over what is not committed yet.
func (t *Trim) Read(source journal.Reader) (err error) {
	expired, oldest := t.from, t.oldest
	switch {
	case t.lastTime < t.since:
		expired = t.to
	case t.oldest < t.since:
		expired, oldest, err = Search(source, t.lane, t.from, t.to, t.since)
		if err != nil {
			return err
		}
	}
	err = source.Select(t.lane, t.from, t.to-1, func(seq uint64, size int, _ journal.Note) journal.Choice {
		// The size limit spares the newest message, so that one above the limit can be read at all.
		tooMuch := t.bytes < t.excess && seq < t.to-1
		if seq >= expired && !tooMuch || t.count == maxTrimmed {
			return journal.Stop
		}
		t.reached = seq + 1
		t.count++
		t.bytes += int64(size)
		return journal.Skip
	}, func(uint64, []byte) bool { return true })
	if t.reached >= expired {
		t.oldest = max(t.oldest, oldest)
	}
	return err
}

// Trimmed removes what the trim found, even if its reading then failed.
func (s *Stream) Trimmed(log *journal.Batch, t *Trim, now int64) {
	r := &s.retention
	r.trimming, r.oldest, r.notBefore = false, max(r.oldest, t.oldest), now+trimInterval
	r.fruitless = t.count == 0
	if r.fruitless {
		return
	}
	// The index does not have the sizes of bodies, so the lane's weight falls in proportion.
	weight := int64(float64(s.weight) * float64(t.bytes) / float64(max(s.bytes, t.bytes)))
	log.Settle(t.lane, t.from, t.reached-1, weight)
	s.first, s.unrecorded = t.reached, true
	s.count, s.bytes, s.weight = s.count-t.count, max(s.bytes-t.bytes, 0), s.weight-weight
	if s.count == 0 {
		s.first, s.bytes, s.weight = s.next, 0, 0
	}
	s.forgetBefore(s.first)
	maps.DeleteFunc(s.damaged, func(seq uint64, _ struct{}) bool { return seq < s.first })
	if t.count == maxTrimmed {
		r.notBefore = now
	}
}

// WouldDiscard estimates how many more messages would go now under other limits. It reads nothing,
// so it takes the messages to be of one size, and to have come at an even rate.
func (s *Stream) WouldDiscard(limits Retention, now int64) int64 {
	var share float64
	if limits.MaxBytes < s.retention.MaxBytes && s.bytes > limits.MaxBytes && s.count > 1 {
		share = float64(s.bytes-limits.MaxBytes) / float64(s.bytes)
	}
	if since, oldest := now-limits.MaxAge, s.retention.oldest; limits.MaxAge < s.retention.MaxAge && oldest <= since {
		share = max(share, float64(since-oldest+1)/float64(max(s.lastTime-oldest, 0)+1))
	}
	if share == 0 {
		return 0
	}
	return min(int64(share*float64(s.count))+1, s.count)
}

// Search finds the first message with from <= seq < to that arrived at or after a time, and its own time.
// If there is none, it returns a number past all that could be read, and the time 0. It reads about
// twice the logarithm of the distance from the start.
func Search(source journal.Reader, lane journal.LaneID, from, to uint64, since int64) (seq uint64, arrival int64, err error) {
	end := to
	for stride := uint64(1); from < to; stride = min(2*stride, end) {
		probe := from + min(stride-1, (to-from)/2)
		found, at, err := firstSound(source, lane, probe, end)
		switch {
		case err != nil:
			return 0, 0, err
		case found != 0 && at < since:
			from = found + 1
		default:
			to, arrival = probe, at
		}
	}
	return from, arrival, nil
}

// firstSound returns the number and the time of the first message in a range that can be read, or zeros.
func firstSound(source journal.Reader, lane journal.LaneID, from, to uint64) (found uint64, arrival int64, err error) {
	err = source.Read(lane, from, to-1, func(seq uint64, payload []byte) bool {
		var stored message.Message
		if stored.View(payload) == nil {
			found, arrival = seq, stored.Time()
		}
		return found == 0
	})
	return found, arrival, err
}
