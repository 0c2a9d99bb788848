package core

import (
	"maps"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/test/poll"
)

func TestADeletionOfAVirtualHostThatIsCutShortLeavesNothingOfIt(t *testing.T) {
	for _, level := range []journal.Level{journal.Level1, journal.Level2} {
		r := restoreFrom(t, level, map[string]string{})
		before := r.metadata.stored()
		r.change(func(c *Change) error {
			must(c.PutVHost("doomed", ""))
			v := must(c.VHost("doomed"))
			must(c.DeclareQueue(v, QueueSpec{Name: "q", Durable: true}))
			must(c.DeclareExchange(v, ExchangeSpec{Name: "x", Type: routing.Fanout, Durable: true}))
			guest, _ := c.User(auth.Guest)
			guest.SetPermission(control.Permission{VHost: "doomed", Read: ".*"})
			_, err := c.PutUser(guest)
			return err
		})
		r.change(func(c *Change) error {
			err := c.DeleteVHost("doomed", false)
			c.followUps = nil // The leader fails after its first step.
			return err
		})

		next := r.restart()
		if _, err := next.broker.Connect(operatorOf(next.broker), "doomed", nil); err == nil {
			t.Fatalf("at level %d, the next leader lets a client in", level)
		}
		poll.Until(t, "it is gone", func() bool { return !next.broker.HasVHost("doomed") })
		after := next.metadata.stored()
		maps.DeleteFunc(after, func(key, _ string) bool { return storedKinds[key[:strings.IndexByte(key, '/')+1]] == nil })
		if !maps.Equal(after, before) {
			t.Errorf("at level %d, the log has %v in place of %v", level, after, before)
		}
	}
}
