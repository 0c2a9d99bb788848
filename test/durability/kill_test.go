package durability

import (
	"context"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
)

var kills = flag.Int("kills", 5, "how many times to kill the broker")

// A process is a real `warren serve`.
type process struct {
	daemon.Daemon
	url string
}

func newProcess(t *testing.T, dataDir string, flags ...string) *process {
	binary, err := toolbox.Build(t.TempDir(), "warren")
	check(t, err)
	address := daemon.Loopback(daemon.FreePort())
	p := &process{url: "amqp://" + address}
	p.Log = filepath.Join(t.TempDir(), "log")
	p.Args = append([]string{binary, "serve", "--data-dir", dataDir, "--amqp-listen", address, "--http-listen", "127.0.0.1:0"}, flags...)
	t.Cleanup(p.Kill)
	return p
}

func (p *process) start(t *testing.T) {
	t.Helper()
	check(t, p.Start())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, p.Await(ctx, func() error {
		conn, err := amqp.Dial(p.url)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}

func TestKilledProcessLosesNothing(t *testing.T) {
	t.Parallel()
	p, l, random := newProcess(t, t.TempDir()), newLedger(), rand.New(rand.NewPCG(1, 1))
	p.start(t)
	declareTopology(t, p.url)
	for kill := range *kills {
		wait, goal := l.drive(p.url), l.confirms()+1+random.IntN(10_000)
		eventually(t, "enough is confirmed", func() bool { return l.confirms() >= goal || !p.Running() })
		if !p.Running() {
			t.Fatalf("the broker ended by itself:\n%s", p.Tail())
		}
		p.Kill()
		check(t, wait())
		p.start(t)
		if err := l.audit(p.url); err != nil {
			t.Fatalf("after kill %d: %v\n%s", kill+1, err, p.Tail())
		}
	}
	t.Logf("%d kills, %d confirms", *kills, l.confirms())
}
