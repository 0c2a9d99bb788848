package light

import (
	"math/rand/v2"
	"testing"
)

func TestConfirmsInAnyOrderAreCountedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		const published = 50
		tracked, confirmed := confirms{published: published}, map[uint64]bool{}
		for len(confirmed) < published {
			tag, multiple := 1+random.Uint64N(published), random.IntN(8) == 0
			tracked.ack(tag, multiple)
			confirmed[tag] = true
			for earlier := uint64(1); multiple && earlier < tag; earlier++ {
				confirmed[earlier] = true
			}
			if got, want := tracked.waiting(), published-len(confirmed); got != want {
				t.Fatalf("after ack(%d, %v), %d wait, want %d", tag, multiple, got, want)
			}
		}
	}
}

func TestTallyNoticesWhatWentWrong(t *testing.T) {
	tally := func(size int, stamps ...uint64) (t Tally) {
		for _, stamp := range stamps {
			t.Add(size, stamp)
		}
		return t
	}
	sent := tally(16, 1, 2, 3, 4)
	if err := sent.Check(tally(16, 4, 2, 1, 3)); err != nil {
		t.Errorf("another order: %v", err)
	}
	for name, arrived := range map[string]Tally{
		"lost":              tally(16, 1, 2, 3),
		"repeated":          tally(16, 1, 2, 3, 4, 4),
		"lost and repeated": tally(16, 1, 1, 4, 4),
		"cut short":         tally(15, 1, 2, 3, 4),
	} {
		if sent.Check(arrived) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
