package cluster

import (
	"errors"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testcluster"
)

func TestSearchesAndTapsWorkThroughAFollower(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	follower := c.Follower()
	var tapped control.Tapped
	testcluster.AcrossLeaders(t, []*testcluster.Node{follower}, func(client *testcluster.Client) error {
		if err := client.DeclareEmpty("q", nil); err != nil {
			return err
		}
		tap, err := testcluster.Ask(client, control.OpenTap, control.TapRequest{VHost: "/", Exchange: "amq.default"})
		for _, id := range []string{"first", "second"} {
			if err == nil {
				err = client.Confirmed("q", amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent})
			}
		}
		if err == nil {
			tapped, err = testcluster.Ask(client, control.ReadTap, tap)
		}
		if refusal, refused := errors.AsType[*control.Error](err); refused && refusal.Code != amqp.AccessRefused {
			return errors.Join(err, control.ErrOutcomeUnknown) // An election ends a tap.
		}
		return err
	})
	if len(tapped.Messages) != 2 || tapped.Messages[1].Properties.MessageID != "second" {
		t.Fatalf("the tap saw %+v", tapped)
	}

	// A ref and an age hold under the next leader.
	found := answerOf[control.Found](t, follower, http.MethodPost, "/api/calls/find", `{"vhost": "/", "queue": "q", "count": 2}`).Messages
	c.HandOver()
	read := answerOf[control.Message](t, follower, http.MethodPost, "/api/calls/read", `{"vhost": "/", "queue": "q", "ref": "`+found[1].Ref+`"}`)
	oldest := answerOf[control.Diagnoses](t, follower, http.MethodPost, "/api/calls/diagnose", `{"vhost": "/", "queue": "q"}`).Queues[0].OldestAt
	if read.Properties.MessageID != "second" || oldest != found[0].Arrived {
		t.Errorf("the next leader has %+v, and an oldest message of %d; the last had %+v", read, oldest, found)
	}
}
