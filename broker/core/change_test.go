package core

import (
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

func TestADeclareThatWaitsForABatchEndsItEarlyAndHoldsUpNoOtherVHost(t *testing.T) {
	f := newFixture(t)
	must(f.broker.Change(func(c *Change) error {
		_, err := c.PutVHost("other", "")
		return err
	}))
	declarer := must(f.broker.Connect(f.login, DefaultVHost, nil))
	routing := f.route("", "q", wire.NoProperties, "m")
	if routing.Full() {
		t.Error("a batch that is in nobody's way is full")
	}
	declared, changed := make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := declarer.DeclareQueue(QueueSpec{Name: "q"})
		declared <- err
	}()
	for deadline := time.Now().Add(time.Minute); !routing.Full(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("the batch may go on growing")
			break
		}
	}
	go func() {
		_, err := f.broker.Change(func(c *Change) error {
			_, err := c.VHost("other")
			return err
		})
		changed <- err
	}()
	select {
	case err := <-changed:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(time.Minute):
		t.Error("another virtual host cannot be changed")
	}
	routing.Close()
	if err := <-declared; err != nil {
		t.Error(err)
	}
}
