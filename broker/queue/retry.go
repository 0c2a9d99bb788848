package queue

import (
	"math"
	"math/rand/v2"
)

// delay is how long a message waits after its nth attempt, in milliseconds. The seed decides the jitter.
func (r Retry) delay(attempts uint16, seed rand.PCG) int64 {
	grown := float64(r.Min) * float64(attempts)
	if r.Multiplier > 0 {
		grown = float64(r.Min) * math.Pow(r.Multiplier, float64(attempts-1))
	}
	delay := int64(math.Round(min(grown, float64(r.Max))))
	if r.Jitter == 0 {
		return delay
	}
	// The range is cut at the maximum before the draw, or half of the longest delays would be equal.
	spread := delay * r.Jitter / 100
	least, most := max(delay-spread, 1), min(delay+spread, r.Max)
	return least + int64(seed.Uint64()%uint64(most-least+1))
}

// retryDue is when an entry that has just come back is ready again.
func (q *Queue) retryDue(s *Step, e *Entry) int64 {
	// A queue has no state to draw from, so the message and the moment are the seed.
	const golden = 0x9e3779b97f4a7c15
	seed := rand.NewPCG(uint64(s.Now)*golden+q.id, e.Seq*golden+uint64(e.Attempts))
	return s.Now + q.settings.Retry.delay(e.Attempts, *seed)
}
