package session

import (
	"testing"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/test/heldlog"
)

// startHost returns the host of a broker in a group, which lasts as long as the test.
func startHost(tb testing.TB) *Host { return startHostWith(tb, HostConfig{}) }

func startHostWith(tb testing.TB, config HostConfig) *Host {
	broker, err := core.Open(core.Config{Log: heldlog.New(tb), Scratch: heldlog.NewScratch(tb), Grouped: true})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(broker.Close)
	h := NewHost(broker, config)
	h.Start(nil)
	return h
}

// idleClient is a Client that is never sent anything.
type idleClient struct{}

func (idleClient) Send(bool)     {}
func (idleClient) Evicted(error) {}
func (idleClient) Lost(error)    {}
func (idleClient) Crowded()      {}
