package core

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/broker/wire"
)

func (f fixture) expectMove(from, to string, want int, refusal string) {
	f.t.Helper()
	if moved, err := f.Move(from, to, 1000); moved != want || (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		f.t.Fatalf("moved %d (%v), want %d (%s)", moved, err, want, refusal)
	}
}

func TestAMovePushesNothingOut(t *testing.T) {
	f := newFixture(t)
	f.declare("from", "")
	f.declare("to", "", number("x-max-length", 3))
	f.declare("expiring", "", number("x-message-ttl", 0))
	f.publish("", "to", persistent, "live")
	f.publish("", "from", persistent, "a", "b", "c", "d")
	f.expectMove("from", "expiring", 0, "time to live is 0")
	f.expectMove("from", "to", 2, "")
	f.expectMove("from", "to", 0, "queue 'to' in vhost '/' is full, with 3 messages")
	f.drain("to", "live", "a", "b")
	f.drain("from", "c", "d")
}

func TestAMoveForeseesLaterLosses(t *testing.T) {
	f := newFixture(t)
	f.declare("from", "")
	f.declare("retrying", "", retryAll, retryInAnHour, number("x-max-length", 3))
	f.declare("expiring", "", number("x-message-ttl", 0), text("x-dead-letter-exchange", "missing"))
	f.publish("", "retrying", persistent, "1", "2")
	f.fail(f.takeAll("retrying"))
	f.publish("", "from", persistent, "a", "b")
	f.expectMove("from", "expiring", 0, "time to live is 0")
	f.expectMove("from", "retrying", 1, "")
	f.expectMove("from", "retrying", 0, "is full, with 3 messages")
}

func TestNoMessageOvertakesAnotherInAMove(t *testing.T) {
	f := newFixture(t)
	f.declare("from", "")
	f.declare("to", "", number("x-max-length-bytes", 100), text("x-overflow", "reject-publish"))
	large := strings.Repeat("m", 65)
	f.publish("", "from", persistent, large, large, "small")
	f.expectMove("from", "to", 1, "")
	f.drain("from", large, "small")
}

func TestADeadLetterGoesBackUnderItsOwnAddress(t *testing.T) {
	f := newFixture(t)
	f.declare("dead", "")
	f.declare("q", "amq.direct", number("x-max-length", 1), text("x-dead-letter-exchange", ""), text("x-dead-letter-routing-key", "dead"))
	f.publish("amq.direct", "q", persistent, "a", "b")
	f.drain("q", "b")
	f.expectMove("dead", "", 1, "")
	if address := must(f.Peek("q", 1))[0].Message.Address(); !slices.Equal(address, wire.NewAddress("amq.direct", "q")) {
		t.Fatalf("its address is %q", address)
	}
}

func TestDeadLettersThatWaitAreBoundedExplainedAndCanBeMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declare("rescued", "")
		f.declare("q", "", number("x-max-length", 2), text("x-overflow", "reject-publish"),
			number("x-message-ttl", 0), text("x-dead-letter-exchange", "missing"), text("x-dead-letter-strategy", "at-least-once"))
		for _, body := range []string{"a", "b", "refused"} {
			f.publish("", "q", persistent, body)
		}
		f.expectWaiting("q", 2, "exchange 'missing' does not exist")
		if peeked := must(f.PeekWaiting("q", 10)); len(peeked) != 2 || string(peeked[1].Message.Body()) != "b" {
			t.Fatalf("a peek found %d", len(peeked))
		}
		if moved := must(f.MoveWaiting("q", "rescued", 10)); moved != 2 {
			t.Fatalf("%d were moved", moved)
		}
		f.expectWaiting("q", 0, "")
		f.drain("rescued", "a", "b")
	})
}

func (f fixture) expectWaiting(name string, count int64, reason string) {
	f.t.Helper()
	synctest.Wait()
	q := must(f.queue(name))
	q.mu.Lock()
	defer q.mu.Unlock()
	if counts := q.reportedCounts(); counts.Waiting != count || counts.WaitingReason != reason {
		f.t.Fatalf("%s has %+v, want %d waiting because %q", name, counts, count, reason)
	}
}
