package store

import (
	"math"
	"testing"

	"github.com/warren-mq/warren/broker/store/crashfs"
)

// A stream's messages outlive those of the queues that share their segments, by far.
func TestWhatAStreamRetainsIsNotCopiedAgainAndAgain(t *testing.T) {
	const stream, queue, rounds, lag = 1, 2, 400, 60
	for _, perRound := range []uint64{0, 4, 30} {
		s := openIdle(t, crashfs.New())
		segmentOf, copies := map[uint64]uint32{}, 0
		for round := range uint64(rounds) {
			check(t, commit(s, put(stream, 4*round+1, 4*round+4)))
			if round >= rounds/2 {
				check(t, commit(s, settle(stream, 1, 4*(round-rounds/2)+4)))
			}
			if perRound > 0 {
				check(t, commit(s, put(queue, perRound*round+1, perRound*(round+1))))
			}
			if perRound > 0 && round > lag {
				check(t, commit(s, settle(queue, 1, perRound*(round-lag))))
			}
			check(t, s.maintain())
			retained, err := s.lookup(nil, stream, 1, math.MaxUint64, 4*rounds)
			check(t, err)
			for _, m := range retained {
				if before, known := segmentOf[m.Seq]; known && before != m.At.Segment() {
					copies++
				}
				segmentOf[m.Seq] = m.At.Segment()
			}
		}
		t.Logf("beside %d messages of a queue for every 4, %d messages took %d copies", perRound, len(segmentOf), copies)
		if copies > len(segmentOf)*3/2 || perRound == 0 && copies > 0 {
			t.Error("that is too many")
		}
	}
}
