//go:build frozendisk

package cluster

import (
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

func run(t *testing.T, name string, arguments ...string) {
	t.Helper()
	if output, err := exec.Command(name, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v (this test needs root)\n%s", name, err, output)
	}
}

// mountVolume returns the root of a new file system.
func mountVolume(t *testing.T) string {
	image, dir := filepath.Join(t.TempDir(), "image"), t.TempDir()
	run(t, "mkfs.ext4", "-q", image, "1G")
	run(t, "mount", "-o", "loop", image, dir)
	t.Cleanup(func() { run(t, "umount", dir) })
	return dir
}

func TestALeaderOnAFrozenFileSystemGivesWayAndLeavesNoClientWaiting(t *testing.T) {
	for name, test := range map[string]struct {
		mode               uint8
		redeclare, confirm bool
	}{
		"while the log is written":                       {mode: amqp.Persistent, confirm: true},
		"while transient messages spill":                 {mode: amqp.Transient},
		"while they spill and a confirm waits":           {mode: amqp.Transient, confirm: true},
		"while they spill and the queue is declared too": {mode: amqp.Transient, confirm: true, redeclare: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			volume := mountVolume(t)
			c := testcluster.New(t, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.ShortLeeway, Flags: []string{"--memory-limit", "512MiB"}})
			leader := c.Nodes[0]
			leader.Args = append(leader.Args, "--cluster-bootstrap", "--data-dir", filepath.Join(volume, "data"))
			c.Revive()
			c.AwaitHealthy()
			publisher, consumer, declarer, confirmer := testcluster.Connect(t, leader), testcluster.Connect(t, leader), testcluster.Connect(t, leader), testcluster.Connect(t, leader)
			clients := []*testcluster.Client{publisher, consumer, declarer, confirmer, testcluster.Connect(t, c.Follower())}
			publish := func(count int) {
				for range count {
					_ = publisher.Publish("", "backlog", false, false, amqp.Publishing{DeliveryMode: test.mode, Body: make([]byte, 1<<10)}) // It fails once the client is sent away.
				}
			}
			publisher.Declare(t, "backlog", nil)
			publish(2000)
			must(t, publisher.StoreOnly("orders", nil))
			must(t, consumer.Qos(1, 0, false))
			deliveries, err := consumer.Consume("backlog", "", false, false, false, false, nil)
			must(t, err)
			<-deliveries

			run(t, "fsfreeze", "--freeze", volume)
			frozen := time.Now()
			thaw := sync.OnceFunc(func() { run(t, "fsfreeze", "--unfreeze", volume) })
			defer thaw()
			go publish(2000)
			if test.redeclare {
				go declarer.QueueDeclare("backlog", true, false, false, false, nil) //nolint:errcheck // it may never be answered
			}
			if test.confirm {
				go confirmer.Confirmed("backlog", amqp.Publishing{}) //nolint:errcheck // it may never be answered
			}
			// Only one that is caught inside the broker may be closed. The others move to the next leader.
			answers := make(chan error, len(clients))
			for _, client := range clients {
				go func() {
					ch, err := client.Conn.Channel()
					if err == nil {
						_, err = ch.QueueDeclare("later", true, false, false, false, nil)
					}
					answers <- err
				}()
			}
			poll.Until(t, "every client is served or sent away", func() bool { return len(answers) == len(clients) })
			if clients[len(clients)-1].Conn.IsClosed() {
				t.Error("the client of a sound member was closed")
			}
			must(t, testcluster.Connect(t, leader).Confirmed("orders", amqp.Publishing{}))
			t.Logf("served again after %v, of which %v are leeway", time.Since(frozen), testcluster.ShortLeeway)

			thaw()
			c.AwaitHealthy()
			c.HandOverTo(leader)
			if found := testcluster.Connect(t, leader).Declare(t, "orders", nil).Messages; found != 2 {
				t.Errorf("%d of 2 confirmed messages are there", found)
			}
		})
	}
}
