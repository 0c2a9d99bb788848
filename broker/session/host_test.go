package session

import (
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

func TestAClientThatConnectsDuringAHandoverCastsNoDoubtOnTheOthers(t *testing.T) {
	h, member := startHost(t), NewMember(core.DefaultMemoryLimit)
	link := h.Link(member, 1)
	member.NewSession(idleClient{}).offer(link)
	h.Pause()
	member.NewSession(idleClient{}).offer(link)
	h.Close("the leader is handing over")
	if !link.ending().clean {
		t.Error("the member must take its publishes in flight for ones that may have been delivered")
	}
}

// slowController takes as long as a change does on a slow disk. Its channel is closed when a call begins.
type slowController chan struct{}

func (c slowController) Call(*core.Login, string, []byte) []byte {
	close(c)
	time.Sleep(100 * time.Millisecond)
	return nil
}

// replyCounter is a ChannelClient that is sent only deliveries.
type replyCounter struct {
	ChannelClient
	replies int
}

func (c *replyCounter) Deliver(d *Deliveries) { c.replies += len(d.Items) }

func TestAHandoverAnswersAControlCallThatIsUnderWay(t *testing.T) {
	called := make(slowController)
	h, member := startHostWith(t, HostConfig{Controller: called}), NewMember(core.DefaultMemoryLimit)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		member.Run(h.Link(member, 1), func() {})
	}()
	s, client := member.NewSession(idleClient{}), new(replyCounter)
	expectOK := func(result Result) {
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
	s.LogIn(Credentials{Name: "guest", Password: "guest", Loopback: true}, expectOK)
	s.Open(core.DefaultVHost, false, expectOK)
	ch, err := s.OpenChannel(1, client, expectOK)
	if err == nil {
		err = ch.Consume("replies", core.ConsumerSpec{Queue: control.ReplyQueue, NoAck: true}, expectOK)
	}
	if err != nil {
		t.Fatal(err)
	}
	ch.CallControl(message.Of(message.Envelope{Address: wire.NewAddress(control.Exchange, control.PutUser.Name), Properties: wire.NoProperties}, nil))
	s.Submit()
	s.Flush()
	<-called
	h.Pause()
	h.Close("the leader is handing over")
	<-ended
	if client.replies != 1 {
		t.Errorf("the caller has had %d replies", client.replies)
	}
}
