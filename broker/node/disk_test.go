package node_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestTheClientsOfALeaderWhoseReadsHangAreSentAway(t *testing.T) {
	dir := t.TempDir()
	secret := writeFile(t, dir, "secret", "the secret of three nodes")
	writeFile(t, dir, "username", "guest")
	writeFile(t, dir, "password", "a password")
	var peers []string
	for range 3 {
		peers = append(peers, daemon.Loopback(daemon.FreePort()))
	}
	var nodes []*testbroker.Broker
	for i := range peers {
		nodes = append(nodes, testbroker.Start(t, func(c *node.Config) {
			c.ClusterListen, c.ClusterPeers, c.ClusterSecretFile, c.ClusterBootstrap = peers[i], peers, secret, i == 0
			c.Dir, c.DefaultUserDir, c.Leeway = crashfs.New(), dir, shortLeeway
		}))
	}
	poll.Until(t, "all are ready", func() bool {
		return !slices.ContainsFunc(nodes, func(n *testbroker.Broker) bool { return n.Ready() != nil })
	})
	leader := nodes[0]
	connect := func() *amqp.Channel {
		conn, err := amqp.Dial("amqp://guest:a%20password@" + leader.AMQP)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		channel, err := conn.Channel()
		must(t, err)
		return channel
	}
	channel := connect()
	_, err := channel.QueueDeclare("orders", true, false, false, false, nil)
	must(t, errors.Join(err, channel.Tx()))
	for range 100 { // This is far more than a queue with no consumer keeps in memory.
		must(t, channel.Publish("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 64<<10)}))
	}
	must(t, channel.TxCommit())

	gate := make(chan struct{})
	defer close(gate)
	leader.Config.Dir.(*crashfs.FS).SetReadHook(func() { <-gate })
	var waiting sync.WaitGroup
	waiting.Go(func() {
		peek := strings.NewReader(`{"vhost": "/", "queue": "orders", "offset": 90, "count": 1}`)
		response, err := http.Post("http://guest:a%20password@"+leader.HTTP+"/api/calls/peek", "application/json", peek)
		if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("a peek was answered with %s", response.Status)
		}
	})
	for getter := connect(); err == nil; {
		_, _, err = getter.Get("orders", false)
	}
	waiting.Wait()

	// The node cannot close its old broker, and still takes its other clients to the new leader.
	_, err = channel.QueueDeclarePassive("orders", true, false, false, false, nil)
	must(t, err)
	if queue, err := connect().QueueDeclarePassive("orders", true, false, false, false, nil); err != nil || queue.Messages != 100 {
		t.Errorf("the new leader has %d messages (%v)", queue.Messages, err)
	}
}
