//go:build rabbitmq

package differential

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/rabbitmq"
	"github.com/warren-mq/warren/test/testbroker"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first sequence")
	seeds     = flag.Uint64("seeds", 24, "how many sequences to run")
	steps     = flag.Int("steps", 300, "the calls in each sequence")
)

func TestWarrenAnswersAsRabbitMQDoes(t *testing.T) {
	reference := rabbitmq.StartForTest(t, rabbitmq.Options{Config: "log.console.level = critical"}).AMQP
	subject := testbroker.Start(t, func(c *node.Config) { c.Logger = slog.New(slog.DiscardHandler) }).AMQP
	t.Run("streams", func(t *testing.T) { compareStreams(t, reference, subject) })
	tally := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			transactions := seed%2 == 0
			r := &run{
				t: t, rabbit: newSide(t, reference, transactions), warren: newSide(t, subject, transactions), tally: tally,
				script: script{Rand: rand.New(rand.NewPCG(seed, 0)), prefix: fmt.Sprint(seed), transactions: transactions},
			}
			for _, s := range r.opening() {
				r.compare(s)
			}
			for range *steps {
				r.compare(r.next(r.rabbit))
			}
			for _, s := range r.closing() {
				r.compare(s)
			}
		})
	}
	t.Logf("answers compared: %v", tally)
	// A generator that has drifted into asking only for errors would agree and prove nothing.
	for _, mark := range marks {
		if *seeds >= 20 && !t.Failed() && tally[mark] == 0 {
			t.Errorf("no answer had %q", mark)
		}
	}
}

var marks = []string{
	"BasicGetOk", "method 60/60", "Redelivered:true", "BasicReturn", ": true", ": false", `S"rejected"`, `S"maxlen"`, "TxCommitOk",
	"ACCESS_REFUSED", "NOT_FOUND", "RESOURCE_LOCKED", "inequivalent", "unknown delivery tag",
}

type run struct {
	script
	t              *testing.T
	rabbit, warren *side
	history        []string
	tally          map[string]int
}

func (r *run) compare(s step) {
	r.history = append(r.history, fmt.Sprintf("client %d: %s", s.client, s.text))
	var heard [2][]string
	for i, side := range []*side{r.rabbit, r.warren} {
		c := side.clients[s.client]
		c.heard = nil
		s.do(c, func() { r.settle(side) })
		if heard[i] = c.heard; strings.HasPrefix(s.text, "QueueDeclare") {
			clear(side.missing)
		}
	}
	r.agree("the answer", heard[0], heard[1])
	for _, line := range heard[0] {
		r.history = append(r.history, "    "+line)
		for _, mark := range marks {
			if strings.Contains(line, mark) {
				r.tally[mark]++
			}
		}
	}
	// RabbitMQ requeues, dead-letters and auto-deletes after it has answered.
	want, got := r.settle(r.rabbit), r.settle(r.warren)
	for deadline := time.Now().Add(10 * time.Second); !slices.Equal(want, got) && time.Now().Before(deadline); {
		want, got = r.settle(r.rabbit), r.settle(r.warren)
	}
	r.agree("the queues", want, got)
}

// settle surveys the queues until they have stopped changing. Each survey
// passes through every queue's process, and so pushes on what is on its way.
func (r *run) settle(s *side) (counts []string) {
	for unchanged := 0; unchanged < 2; unchanged++ {
		if now := s.survey(slices.Concat(r.queues(), r.graves())); !slices.Equal(now, counts) {
			counts, unchanged = now, 0
		}
	}
	return counts
}

func (r *run) agree(what string, rabbit, warren []string) {
	if !slices.Equal(rabbit, warren) {
		for len(rabbit) > 0 && len(warren) > 0 && rabbit[0] == warren[0] {
			rabbit, warren = rabbit[1:], warren[1:]
		}
		r.t.Logf("the calls:\n%s", strings.Join(r.history, "\n"))
		r.t.Fatalf("%s differed after %s\nRabbitMQ:\n  %s\nWarren:\n  %s", what, r.history[len(r.history)-1],
			strings.Join(rabbit[:min(3, len(rabbit))], "\n  "), strings.Join(warren[:min(3, len(warren))], "\n  "))
	}
}

// step is one thing for a client to do, on each broker in turn.
type step struct {
	client int
	text   string
	do     func(c *client, settle func())
}

func call(who int, m wire.Method) step {
	return step{who, show(m), func(c *client, _ func()) { c.call(m) }}
}

// together makes one client's steps into one.
func together(steps ...step) step {
	var texts []string
	for _, s := range steps {
		texts = append(texts, s.text)
	}
	return step{steps[0].client, strings.Join(texts, ", then "), func(c *client, settle func()) {
		for _, s := range steps {
			s.do(c, settle)
		}
	}}
}
