package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

func TestTheMajorityConfirmsWhileAFollowerIsFrozen(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	client := connect(t, c.leader())
	client.declare(t, "orders", nil)
	c.follower().Freeze()
	for range 64 { // more than its sockets and the leader's queue for it hold
		must(t, client.confirmed("orders", amqp.Publishing{Body: make([]byte, 1<<20)}))
	}
	c.revive()
	c.awaitHealthy()
}

func TestDrainedPriorityQueuesStayEmptyAcrossLeaders(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	queues := map[string]amqp.Table{"classic": {"x-max-priority": 9}, "quorum": {"x-queue-type": "quorum"}}
	client := connect(t, c.members...)
	for queue, arguments := range queues {
		client.declare(t, queue, arguments)
		for i := range 30 {
			must(t, client.confirmed(queue, amqp.Publishing{Priority: uint8(i % 10)}))
		}
		for range 30 {
			delivery, _, err := client.Get(queue, false)
			must(t, errors.Join(err, delivery.Ack(false)))
		}
	}
	must(t, client.conn.Close())
	for round := range 4 {
		if round%2 == 0 {
			c.handOver()
		} else {
			c.leader().Kill()
			c.revive()
		}
		c.awaitHealthy()
		for queue, arguments := range queues {
			if left := connect(t, c.members...).declare(t, queue, arguments).Messages; left != 0 {
				t.Fatalf("%s has %d messages again", queue, left)
			}
		}
	}
}

// It is not parallel, as an election that other tests' load caused would fail it.
func TestDroppingTwentyThousandConsumersCausesNoElection(t *testing.T) {
	c := startCluster(t, options{size: 3, direct: true})
	other, crowded := connect(t, c.leader()), connect(t, c.follower())
	other.declare(t, "crowded", nil)
	other.declare(t, "orders", nil)
	for range 200 {
		channel, err := crowded.conn.Channel()
		must(t, err)
		for i := range 100 {
			_, err := channel.Consume("crowded", fmt.Sprint(i), false, false, false, true, nil)
			must(t, err)
		}
	}
	awaitConsumers := func(want int) {
		poll.UntilOK(t, "the consumers are counted", func() error {
			must(t, other.confirmed("orders", amqp.Publishing{}))
			if got := other.declare(t, "crowded", nil).Consumers; got != want {
				return fmt.Errorf("there are %d, not %d", got, want)
			}
			return nil
		})
	}
	awaitConsumers(20_000)
	before := c.awaitHealthy().Term
	crowded.drop()
	awaitConsumers(0)
	if after := c.awaitHealthy().Term; after != before {
		t.Errorf("the term went from %d to %d", before, after)
	}
}

func TestNodesStopDownToTheLast(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	startWorkload(c, 4*time.Millisecond, false)
	first := c.leader()
	first.Terminate(t)
	first.awaitLog(t, "handing over")
	c.members = except(c.members, first)
	last := c.leader()
	c.follower().Terminate(t)
	last.Terminate(t) // it leads, and has records that can never be committed
}

func TestWithoutAMajorityClientsAreToldAndNothingIsConfirmed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3})
	leader := c.leader()
	client := connect(t, leader)
	client.declare(t, "orders", nil)
	closed := client.conn.NotifyClose(make(chan *amqp.Error, 1))
	c.isolate(leader)
	if client.confirmed("orders", amqp.Publishing{}) == nil {
		t.Fatal("a leader that is cut off confirmed a message")
	}
	if reason := <-closed; reason.Code != amqp.ConnectionForced {
		t.Errorf("its client was told %v", reason)
	}
	poll.UntilOK(t, "a new client is told why", func() error {
		if _, err := dial([]*node{leader}); err == nil || !strings.Contains(err.Error(), "cannot reach a majority") {
			return fmt.Errorf("it was told %q", fmt.Sprint(err))
		}
		return nil
	})
	response, err := http.Get("http://" + leader.HTTP + "/api/overview")
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || leader.CheckReady() == nil {
		t.Errorf("HTTP answers %s, and readiness %v", response.Status, leader.CheckReady())
	}
}

func TestAFollowersClientsAreToldWhenTheLeaderIsLost(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	for name, lose := range map[string]func(*node){"killed": (*node).Kill, "frozen": (*node).Freeze} {
		leader := c.leader()
		closed := connect(t, except(c.members, leader)...).conn.NotifyClose(make(chan *amqp.Error, 1))
		lose(leader)
		if reason := <-closed; reason.Code != amqp.ConnectionForced {
			t.Errorf("with the leader %s, a client was told %v", name, reason)
		}
		c.revive()
		c.awaitHealthy()
	}
}

func TestClientsThatArriveDuringAnElectionWait(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	leader := c.leader()
	leader.Freeze()
	var clients sync.WaitGroup
	for _, n := range except(c.members, leader) {
		clients.Go(func() {
			if client, err := dial([]*node{n}); err != nil {
				t.Error(err)
			} else {
				client.drop()
			}
		})
	}
	clients.Wait()
}

func TestAFrozenFollowersClientsLoseTheirHold(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	follower := c.follower()
	holder, other := connect(t, follower), connect(t, c.leader())
	holder.declare(t, "orders", nil)
	must(t, holder.confirmed("orders", amqp.Publishing{}))
	_, _, err := holder.Get("orders", false)
	must(t, err)
	follower.Freeze()
	other.awaitMessage(t, "orders")
}

func TestUsersDelaysAndRetriesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	client := connect(t, c.leader())
	c.follower().request(t, "PUT", "/api/users/ada", `{"password":"x","tags":"management"}`)

	client.declare(t, "retried", amqp.Table{"x-queue-type": "quorum"})
	must(t, client.confirmed("retried", amqp.Publishing{}))
	must(t, client.awaitMessage(t, "retried").Reject(true))

	client.declare(t, "delayed", nil)
	must(t, client.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	must(t, client.QueueBind("delayed", "", "later", false, nil))
	const delay = 1500 * time.Millisecond
	published := time.Now()
	must(t, client.Publish("later", "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{"x-delay": delay.Milliseconds()}}))
	must(t, client.conn.Close())

	leader := c.leader()
	leader.Kill()
	client = connect(t, except(c.members, leader)...)
	if count := client.awaitMessage(t, "retried").Headers["x-delivery-count"]; count != int64(1) {
		t.Errorf("the count of failed deliveries is %v", count)
	}
	if client.awaitMessage(t, "delayed"); time.Since(published) < delay-time.Millisecond {
		t.Error("the delayed message came early")
	}
	c.leader().request(t, "GET", "/api/users/ada", "")
}

func (c *client) awaitMessage(tb testing.TB, queue string) (delivery amqp.Delivery) {
	tb.Helper()
	poll.UntilOK(tb, queue+" has a message", func() (err error) {
		var ok bool
		if delivery, ok, err = c.Get(queue, false); err == nil && !ok {
			return errors.New("it is empty")
		}
		return err
	})
	return delivery
}

// request calls the HTTP API and expects success.
func (n *node) request(tb testing.TB, method, path, body string) {
	tb.Helper()
	request, err := http.NewRequest(method, "http://"+n.HTTP+path, strings.NewReader(body))
	must(tb, err)
	request.SetBasicAuth(username, password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(tb, err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		tb.Fatalf("%s %s: %s", method, path, response.Status)
	}
}
