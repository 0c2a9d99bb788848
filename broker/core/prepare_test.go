package core

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/heldlog"
)

func TestAPreparedTopologyEndsUpAsOneThatIsBuiltAfresh(t *testing.T) {
	declare := func(name string, arguments ...wire.Field) func(c *Change) error {
		return func(c *Change) error {
			v := c.broker.vhosts[DefaultVHost]
			if _, err := c.DeclareQueue(v, QueueSpec{Name: name, Durable: true, Arguments: arguments}); err != nil {
				return err
			}
			return c.Bind(v, BindingSpec{Source: "amq.fanout", Destination: name})
		}
	}
	limit := wire.Field{Name: "max-length", Value: wire.Int(7)}
	for name, test := range map[string]struct {
		meanwhile func(c *Change) error
		used      bool
	}{
		"nothing changes":    {func(*Change) error { return nil }, true},
		"a queue is added":   {declare("orders-2"), true},
		"a queue is edited":  {declare("orders-1", wire.Field{Name: control.ManagedBy, Value: wire.String("Queue/shop/orders")}), false},
		"a queue is deleted": {func(c *Change) error { return deleteQueue(c, "orders-1") }, false},
		"a policy is added":  {putPolicy("zz-other", "^mail", limit), false},
	} {
		t.Run(name, func(t *testing.T) {
			leader := newRestored(t)
			leader.change(declare("orders-1"))
			leader.change(declare("mail"))
			leader.change(putPolicy("short", "^orders", limit))
			config := func() Config {
				log := &metadataLog{Log: heldlog.NewAtLevel(t, journal.MaxLevel), metadata: leader.metadata.stored()}
				return Config{Log: log, Scratch: heldlog.NewScratch(t), MemoryLimit: 64 << 20}
			}
			prepared := Prepare(config())
			leader.change(test.meanwhile)

			next := config()
			next.Prepared = prepared
			b := must(Open(next))
			defer b.Close()
			if prepared.Used() != test.used {
				t.Errorf("the prepared topology was used: %t", prepared.Used())
			}
			if got, want := outline(b), outline(leader.restart().broker); !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			must(b.Change(declare("later")))
			if stored := next.Log.(*metadataLog).stored(); len(stored) != len(leader.metadata.stored())+2 {
				t.Errorf("after a queue and a binding were added, the new leader's log has %v", slices.Sorted(maps.Keys(stored)))
			}
		})
	}
}

func deleteQueue(c *Change, name string) error {
	_, err := c.deleteQueue(c.broker.vhosts[DefaultVHost].queues[name], false, false, math.MaxInt64)
	return err
}

// outline gives each queue's owner and settings, and the queues that are bound to amq.fanout.
func outline(b *Broker) map[string]string {
	v, lines := b.vhosts[DefaultVHost], map[string]string{}
	for name, q := range v.queues {
		info, _ := b.Queue(DefaultVHost, name)
		parts := []string{q.ownership.ManagedBy}
		for _, value := range info.Effective() {
			parts = append(parts, value.Setting.Key+"="+value.String())
		}
		lines[name] = strings.Join(parts, " ")
	}
	for _, binding := range v.exchanges["amq.fanout"].sortedBindings() {
		lines["bound"] += binding.spec.Destination + " "
	}
	return lines
}
