// Package lonehost serves sessions from a bare core.Broker, for tests that hold its log or look inside it.
package lonehost

import (
	"sync"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/session"
)

// Link links a member to a broker, as a lone node does. Both are closed by stop, or when the log closes.
func Link(member *session.Member, broker *core.Broker, controller session.Controller) (stop func()) {
	host := session.NewHost(broker, session.HostConfig{Controller: controller})
	var running sync.WaitGroup
	welcomed, stopped := make(chan struct{}), make(chan struct{})
	running.Go(func() {
		member.Run(host.Link(member, 1), func() { close(welcomed) })
		member.Close(session.Forced("shutdown"))
	})
	host.Start(nil)
	<-welcomed
	running.Go(func() {
		select {
		case <-broker.Log().Done():
		case <-stopped:
		}
		host.Pause()
		broker.Close()
		host.Close("this node no longer leads")
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
