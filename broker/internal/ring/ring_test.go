package ring

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRingActsAsASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var pool Pool[int]
	var ring Ring[int]
	var model []int
	for step := range 50_000 {
		switch choice := random.IntN(100); {
		case choice < 35:
			ring.PushBack(&pool, step)
			model = append(model, step)
		case choice < 60:
			ring.PushFront(&pool, step)
			model = slices.Insert(model, 0, step)
		case choice < 99 && len(model) > 0:
			if got := ring.PopFront(); got != model[0] {
				t.Fatalf("step %d: popped %d, want %d", step, got, model[0])
			}
			model = model[1:]
		default:
			model = model[:random.IntN(len(model)+1)]
			ring.Truncate(len(model))
		}
		if ring.Len() != len(model) || len(model) == 0 && ring.items != nil {
			t.Fatalf("step %d: %d items in room for %d, want %d", step, ring.Len(), len(ring.items), len(model))
		}
		for i, want := range model {
			if got := *ring.At(i); got != want {
				t.Fatalf("step %d: item %d is %d, want %d", step, i, got, want)
			}
		}
	}
}
