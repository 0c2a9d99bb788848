package cluster

import (
	"testing"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/rawclient"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestAMemberThatStopsLetsItsClientFinish(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	_, err := b.Channel(t).QueueDeclare("q", true, false, false, false, nil)
	must(t, err)
	c := rawclient.Dial(t, b.AMQP, rawclient.Guest("/"))
	publish := func(body string) {
		c.Publish(1, wire.Publish{Address: wire.NewAddress("", "q")}, wire.NoProperties, []byte(body))
	}
	c.Call(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicQosOk{})
	c.Call(1, &wire.BasicConsume{Queue: "q"}, &wire.BasicConsumeOk{})
	publish("acknowledged late")
	c.ExpectID(wire.IDBasicDeliver)

	stopped := make(chan error, 1)
	go func() { stopped <- b.Stop() }()
	poll.Until(t, "the member is stopping", func() bool { return b.Ready() != nil })
	c.Settle(1, wire.Settlement{Method: wire.IDBasicAck, Tag: 1})
	var reason wire.ConnectionClose
	c.Expect(&reason)
	if reason.Code != wire.ConnectionForced {
		t.Errorf("it was closed with %+v", reason)
	}
	publish("crossed the close")
	c.Send(1, &wire.BasicGet{Queue: "q", NoAck: true})
	c.Send(0, &wire.ConnectionCloseOk{})
	c.AwaitHangup()
	must(t, <-stopped)

	b.Restart(t)
	d, _, err := b.Channel(t).Get("q", true)
	if err != nil || string(d.Body) != "crossed the close" || d.Redelivered || d.MessageCount != 0 {
		t.Errorf("the queue has %q, redelivered: %t, and %d more (%v)", d.Body, d.Redelivered, d.MessageCount, err)
	}
}
