package topology

import (
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestLineGivesEachKeyItsTurn(t *testing.T) {
	var l line
	key := func(i int) types.NamespacedName { return types.NamespacedName{Name: strconv.Itoa(i)} }
	const busy = 10
	for turn := range 3 * busy {
		// Every queue changes all the time, and the first never gets ahead for it.
		for i := range busy {
			l.join(key(i))
		}
		if got, _ := l.next(); got != key(turn%busy) {
			t.Fatalf("turn %d went to %v", turn, got)
		}
	}
	if len(l.keys) != busy-1 {
		t.Fatalf("%d keys stand in line", len(l.keys))
	}
}
