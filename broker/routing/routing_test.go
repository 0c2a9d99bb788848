package routing

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

func TestRefusals(t *testing.T) {
	with := wire.Table{}.With
	_, unknown := New[queue]("foo", nil)
	if !errors.Is(unknown, ErrUnknownType) {
		t.Errorf("%v is not ErrUnknownType", unknown)
	}
	_, both := New[queue](ConsistentHash, with("hash-header", wire.String("h")).With("hash-property", wire.String("timestamp")))
	_, property := New[queue](ConsistentHash, with("hash-property", wire.String("colour")))
	byHeaders, byHash := build(t, Headers, nil), build(t, ConsistentHash, nil)
	for want, err := range map[string]error{
		"unknown exchange type 'foo'":            unknown,
		"mutually exclusive":                     both,
		"Unsupported property: colour":           property,
		`Invalid x-match field value <<"some">>`: byHeaders.Bind("", with("x-match", wire.String("some")), "q"),
		"Invalid x-match field type long":        byHeaders.Bind("", with("x-match", wire.Int(1)), "q"),
		"must be an integer":                     byHash.Bind("one", nil, "q"),
		"must be greater than 0":                 byHash.Bind("0", nil, "q"),
		"must not be greater than 10000":         byHash.Bind(strings.Repeat("9", 30), nil, "q"),
	} {
		if err == nil || wire.AsError(err).Code != wire.PreconditionFailed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want 406 with %q", err, want)
		}
	}
	for _, r := range []Router[queue]{byHeaders, byHash} {
		if got := r.Match(message(nil, "k"), new(Scratch), nil); len(got) > 0 {
			t.Errorf("a refused binding routes to %v", got)
		}
	}
}

func TestMarksSurviveWrappingRound(t *testing.T) {
	var m idSet
	m.reset(1)
	m.add(0)
	m.round = math.MaxUint32
	if m.reset(2); m.has(0) || m.has(1) {
		t.Error("the set is not empty")
	}
}

// workload is an exchange whose bindings differ by number, and a message for it.
type workload struct {
	name, kind string
	count      int
	binding    func(n string) (key string, args wire.Table)
	message    *Message
	matches    int
}

func keyed(format string) func(string) (string, wire.Table) {
	return func(n string) (string, wire.Table) { return strings.ReplaceAll(format, "N", n), nil }
}

func regionAndID(n string) (string, wire.Table) {
	return "", wire.Table{}.With("area", wire.String("eu")).With("id", wire.String(n))
}

var longKey = strings.Repeat("a.", 127) + "b"

var workloads = []workload{
	{"direct", Direct, 100_000, keyed("orders.N"), message(nil, "orders.7"), 1},
	{"fanout", Fanout, 10, keyed("N"), message(nil, ""), 10},
	{"topic", Topic, 100_000, keyed("orders.*.N.#"), message(nil, "orders.eu.7.created"), 1},
	{"topic/hashes", Topic, 1, keyed("#.#.#.#.#.#.#.#.x"), message(nil, longKey), 0},
	// Backtracking would not finish this one.
	{"topic/worst", Topic, 1, keyed(strings.Repeat("#.a.", 63) + "x"), message(nil, longKey), 0},
	{"headers", Headers, 100_000, regionAndID, message(wire.Table{}.With("area", wire.String("eu")).With("id", wire.String("7")), ""), 1},
	{"hash/16", ConsistentHash, 16, keyed("1"), message(nil, "customer-7"), 1},
	{"hash/1000", ConsistentHash, 1000, keyed("1"), message(nil, "customer-7"), 1},
}

func (w workload) router(t testing.TB, count int) Router[queue] {
	bindings := make([]binding, count)
	for i := range bindings {
		b := &bindings[i]
		b.to = queue(fmt.Sprint(i))
		b.key, b.args = w.binding(string(b.to))
	}
	return build(t, w.kind, nil, bindings...)
}

func TestMatchAllocatesNothing(t *testing.T) {
	for _, w := range workloads {
		r := w.router(t, min(w.count, 100))
		var s Scratch
		var out []queue
		if n := testing.AllocsPerRun(5, func() { out = r.Match(w.message, &s, out[:0]) }); n != 0 || len(out) != w.matches {
			t.Errorf("%s: %v allocations, and routed to %v", w.name, n, out)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			r := w.router(b, w.count)
			var s Scratch
			var out []queue
			b.ReportAllocs()
			for b.Loop() {
				out = r.Match(w.message, &s, out[:0])
			}
		})
	}
}

func BenchmarkBindAndUnbindAmong100000(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			r := w.router(b, 100_000)
			key, args := w.binding("new")
			for b.Loop() {
				if err := r.Bind(key, args, "new"); err != nil {
					b.Fatal(err)
				}
				r.Unbind(key, args, "new")
			}
		})
	}
}
