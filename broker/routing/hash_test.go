package routing

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren-mq/warren/broker/wire"
)

// placement is where the keys 0 to n-1 go.
func placement(r Router[queue], n int) (to []queue) {
	var s Scratch
	for i := range n {
		to = r.Match(&Message{Keys: [][]byte{[]byte(strconv.Itoa(i))}}, &s, to)
	}
	return to
}

var anyWeighted = rapid.Custom(func(t *rapid.T) binding {
	return binding{key: strconv.Itoa(rapid.IntRange(1, 4).Draw(t, "weight")), to: anyQueue.Draw(t, "to")}
})

func TestPlacementDependsOnlyOnWhatIsBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept, dropped := rapid.SliceOf(anyWeighted).Draw(t, "kept"), rapid.SliceOf(anyWeighted).Draw(t, "dropped")
		r := build(t, ConsistentHash, nil, rapid.Permutation(slices.Concat(kept, dropped)).Draw(t, "order")...)
		for _, b := range dropped {
			r.Unbind(b.key, nil, b.to)
		}
		if !slices.Equal(placement(r, 100), placement(build(t, ConsistentHash, nil, kept...), 100)) {
			t.Fatal("the history of bindings changed the placement")
		}
	})
}

func TestANewBindingMovesKeysOnlyToItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bound, added := rapid.SliceOfN(anyWeighted, 1, 10).Draw(t, "bound"), anyWeighted.Draw(t, "added")
		before := placement(build(t, ConsistentHash, nil, bound...), 100)
		for key, to := range placement(build(t, ConsistentHash, nil, append(bound, added)...), 100) {
			if to != before[key] && to != added.to {
				t.Fatalf("key %d moved from %s to %s", key, before[key], to)
			}
		}
	})
}

var weighted = []binding{{key: "1", to: "a"}, {key: "1", to: "b"}, {key: "3", to: "c"}, {key: "5", to: "d"}}

func TestKeysSpreadByWeight(t *testing.T) {
	counts := map[queue]float64{}
	for _, to := range placement(build(t, ConsistentHash, nil, weighted...), 50000) {
		counts[to]++
	}
	for to, want := range map[queue]float64{"a": 5000, "b": 5000, "c": 15000, "d": 25000} {
		if math.Abs(counts[to]/want-1) > 0.05 {
			t.Errorf("%s got %v keys, want about %v", to, counts[to], want)
		}
	}
}

func TestPlacementOutlastsUpgrades(t *testing.T) {
	var got queue
	for _, to := range placement(build(t, ConsistentHash, nil, weighted...), 40) {
		got += to
	}
	if want := queue("cdbaccdbdcddbcddadadcdcddaabddabddddccdd"); got != want {
		t.Errorf("keys went to %s, and in earlier versions to %s", got, want)
	}
}

func TestHashingAHeaderOrAProperty(t *testing.T) {
	for argument, with := range map[[2]string]func(id string) wire.Properties{
		{"hash-header", "h"}: func(id string) wire.Properties {
			return message(wire.Table{}.With("h", wire.String(id))).Properties
		},
		{"hash-property", "message_id"}: func(id string) wire.Properties { return wire.NoProperties.With(wire.MessageID, []byte(id)) },
	} {
		r := build(t, ConsistentHash, wire.Table{}.With(argument[0], wire.String(argument[1])), weighted...)
		if got := set(placement(r, 100)); len(got) != 1 {
			t.Errorf("%v: messages without it went to %v", argument, got)
		}
		var got []queue
		for i := range 200 {
			got = r.Match(&Message{Keys: [][]byte{nil}, Properties: with(strconv.Itoa(i))}, new(Scratch), got)
		}
		if len(got) != 200 || len(set(got)) != 4 {
			t.Errorf("%v: %d messages reached %v", argument, len(got), set(got))
		}
	}
}
