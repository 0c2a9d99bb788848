package durability

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

var kills = flag.Int("kills", 5, "how many times to kill the broker")

func TestKilledProcessLosesNothing(t *testing.T) {
	t.Parallel()
	p, l, random := testbroker.NewProcess(t), newLedger(), rand.New(rand.NewPCG(1, 1))
	p.Restart(t)
	declareTopology(t, p.URL())
	for kill := range *kills {
		wait, goal := l.drive(p.URL()), l.confirms()+1+random.IntN(10_000)
		poll.Until(t, "enough is confirmed", func() bool { return l.confirms() >= goal || !p.Running() })
		if !p.Running() {
			t.Fatalf("the broker ended by itself:\n%s", p.Tail())
		}
		p.Kill()
		check(t, wait())
		p.Restart(t)
		if err := l.audit(p.URL()); err != nil {
			t.Fatalf("after kill %d: %v\n%s", kill+1, err, p.Tail())
		}
	}
	t.Logf("%d kills, %d confirms", *kills, l.confirms())
}
