//go:build rabbitmq

package rabbitmq

import (
	"net/http"
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/daemon"
)

func TestALoneNodeRestartsOnItsDataAndLeavesNothing(t *testing.T) {
	cluster := StartForTest(t, Options{Plugins: []Plugin{Management, ConsistentHash}})
	err := cluster.withChannel(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare("kept", "x-consistent-hash", true, false, false, false, nil)
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := cluster.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get("http://guest:guest@" + cluster.HTTP + "/api/exchanges/%2F/kept")
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("after a restart the exchange is %s", response.Status)
	}

	cluster.Freeze()
	if err := cluster.Close(); err != nil {
		t.Fatal(err)
	}
	if cluster.epmd.Running() || daemon.Listening(cluster.AMQP) == nil {
		t.Error("a process is left")
	}
	if _, err := os.Stat(cluster.dir); !os.IsNotExist(err) {
		t.Errorf("the folder is left: %v", err)
	}
}

func TestThreeNodesOutliveOne(t *testing.T) {
	cluster := StartForTest(t, Options{Nodes: 3})
	cluster.Nodes[2].Kill()
	err := cluster.Nodes[1].withChannel(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare("survivor", true, false, false, false, nil)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
