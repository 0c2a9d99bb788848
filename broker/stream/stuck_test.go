package stream

import (
	"testing"

	"github.com/warren-mq/warren/broker/queue"
)

func TestOnlyAReaderThatSettlesNothingIsStuck(t *testing.T) {
	r := newRig(t)
	r.read("hung", 1, 3)
	working := r.read("working", 1, 2)
	r.fill(10, 1)
	r.catchUp()
	r.read("idle", 11, 2)
	if got := r.stream.Stuck(r.now); got != (queue.Stuck{}) {
		t.Errorf("at first: %+v", got)
	}
	r.stream.Settle(&working.Reader, 1, queue.Acknowledged)
	want := queue.Stuck{Consumers: 1, Unacked: 3, Longest: 11_000}
	if got := r.stream.Stuck(r.now + 11_000); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
