package testcluster

import (
	"strings"
	"testing"
	"time"
)

func TestCheckerFindsEachKindOfViolation(t *testing.T) {
	published := time.Now()
	first := func(seq uint32) delivery { return received(messageID{0, seq}.body(), false, 0) }
	again := func(seq uint32, consumer int) delivery { return received(messageID{0, seq}.body(), true, consumer) }
	for _, test := range []struct {
		want       string
		promises   promises
		deliveries []delivery
		missing    bool
	}{
		{want: "", deliveries: []delivery{first(0), again(0, 1), first(2)}},
		{want: "", deliveries: []delivery{first(0), first(2), first(1)}},
		{want: "", promises: promises{unordered: true}, deliveries: []delivery{first(2), first(0)}},
		{want: "", promises: promises{byPriority: true}, deliveries: []delivery{first(2), first(0)}},
		{want: "lost", deliveries: []delivery{first(0), first(1)}},
		{want: "invented", deliveries: []delivery{first(0), first(2), first(3)}},
		{want: "invented", deliveries: []delivery{first(0), received(messageID{0, 1}.body()[:16], false, 0), first(2)}},
		{want: "out of order", deliveries: []delivery{first(2), again(0, 0)}},
		{want: "out of order", deliveries: []delivery{first(1), first(0), first(2)}},
		{want: "out of order", promises: promises{byPriority: true}, deliveries: []delivery{first(0), first(2)}},
		{want: "unflagged repeat", deliveries: []delivery{first(0), first(0), first(2)}},
		{want: "stored twice", deliveries: []delivery{again(0, 0), again(0, 0), first(2)}},
		{want: "early", promises: promises{delay: time.Hour}, deliveries: []delivery{first(0), first(2)}},
		{want: "half a transaction", promises: promises{twin: "twin"}, deliveries: []delivery{first(0), first(2)}},
		{want: "topology", deliveries: []delivery{first(0), first(2)}, missing: true},
	} {
		test.promises.publishers = []uint32{0}
		h := history{
			sent:      [][]sent{{{0, true, published}, {0, false, published}, {1, true, published}}},
			queues:    map[string]promises{"queue": test.promises},
			delivered: map[string][]delivery{"queue": test.deliveries, "twin": {first(1)}},
			promised:  map[string]bool{"queue": true},
			found:     map[string]bool{"queue": !test.missing},
		}
		if got, _, _ := strings.Cut(strings.Join(h.violations(), ";"), ":"); got != test.want {
			t.Errorf("%v: found %q, want %q", test.deliveries, got, test.want)
		}
	}
}
