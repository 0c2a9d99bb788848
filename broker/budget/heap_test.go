package budget

import (
	"slices"
	"testing"
	"time"
)

func TestABurstIsFollowedByTwoTrimsAndThenNone(t *testing.T) {
	var trims trimmer
	var at []int64
	for second := range int64(60) {
		now := time.Unix(second, 0)
		if trims.due(now, 1000, 1<<20) {
			t.Fatal("a small heap was trimmed")
		}
		if trims.due(now, 1000, 1<<30) {
			trims.done(now, now.Add(50*time.Millisecond))
			at = append(at, second)
		}
	}
	if !slices.Equal(at, []int64{0, 6}) {
		t.Fatalf("trimmed at %v", at)
	}
}
