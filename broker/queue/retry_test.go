package queue

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestARetryDelayGrowsUpToItsMaximum(t *testing.T) {
	for multiplier, want := range map[float64][]int64{
		0:    {100, 200, 300, 400, 1000},
		1:    {100, 100, 100, 100, 100},
		1.5:  {100, 150, 225, 338, 1000},
		1000: {100, 1000, 1000, 1000, 1000},
	} {
		var got []int64
		for _, attempts := range []uint16{1, 2, 3, 4, math.MaxUint16} {
			got = append(got, Retry{Min: 100, Max: 1000, Multiplier: multiplier}.delay(attempts, rand.PCG{}))
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a multiplier of %v the delays are %v, want %v", multiplier, got, want)
		}
	}
}

func TestJitterSpreadsMessagesThatFailTogether(t *testing.T) {
	q := New(1, true, Settings{Retry: Retry{Min: 1000, Max: 4000, Multiplier: 2, Jitter: 20}})
	for attempts, bounds := range map[uint16][2]int64{1: {800, 1200}, 9: {3200, 4000}} {
		const messages = 4000
		var quarters [4]int
		for seq := range uint64(messages) {
			delay := q.retryDue(&Step{}, &Entry{Seq: seq, Attempts: attempts})
			if delay < bounds[0] || delay > bounds[1] {
				t.Fatalf("attempt %d waits %d ms, outside %v", attempts, delay, bounds)
			}
			quarters[4*(delay-bounds[0])/(bounds[1]-bounds[0]+1)]++
		}
		if slices.Min(quarters[:]) < messages/5 {
			t.Errorf("the quarters of attempt %d's range got %v", attempts, quarters)
		}
	}
}
