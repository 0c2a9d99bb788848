package session

import (
	"testing"

	"github.com/warren-mq/warren/broker/core"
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
