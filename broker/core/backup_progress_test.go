package core

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// restoreOfTwo is the first step of a restore of two messages into the queue "target".
func restoreOfTwo(prepared *control.Prepared) func(*Change) error {
	return must(PrepareRestore(&control.Restoration{
		Selection: control.Selection{VHost: DefaultVHost, Queue: "target"}, Backup: "b",
		Metadata: map[string][]byte{"queue/7": []byte(`{"name":"target"}`)}, Messages: map[uint64]int64{7: 2},
	}, prepared))
}

func (f fixture) refill(target control.RestoreTarget, done int64, body string) error {
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "target"), Properties: persistent}, []byte(body))
	defer m.Release()
	var batch journal.Batch
	batch.Put(m.Payload(), 0)
	target.Done = done
	return f.broker.Refill(DefaultVHost, target, batch.Data)
}

func TestAnAbandonedRestoreStopsHoldingUpDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declareDying("q", "amq.direct")
		f.declare("target", "amq.direct")
		var prepared control.Prepared
		must(f.broker.Change(restoreOfTwo(&prepared)))
		f.publish("amq.fanout", "target", persistent, "dead")
		pass(time.Minute)
		if err := f.refill(prepared.Targets[0], 0, "first"); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		f.expectWaiting("q", 1, "queue 'target' is being restored")

		pass(time.Minute)
		refusedWith(t, f.refill(prepared.Targets[0], 1, "second"), "took another message after 1 of the 2")
		f.drain("target", "first", "dead")
	})
}

func TestARestoreWaitsForTheFeatureLevel(t *testing.T) {
	r := restoreFrom(t, journal.Level1, map[string]string{})
	refusedWith(t, r.try(restoreOfTwo(new(control.Prepared))), "needs feature level 2")
}

func TestTheProgressOfARestoreGoesWithItsQueue(t *testing.T) {
	r := newRestored(t)
	var prepared control.Prepared
	r.change(restoreOfTwo(&prepared))
	key := idKey(progressPrefix, prepared.Targets[0].ID)
	if r.metadata.stored()[key] == "" {
		t.Fatal("the progress is not stored")
	}
	r.change(func(c *Change) error { return deleteQueue(c, "target") })
	if value := r.metadata.stored()[key]; value != "" {
		t.Errorf("%s is left", value)
	}
}
