package cluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

func TestTheMajorityConfirmsWhileAFollowerIsFrozen(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	frozen := c.Follower()
	frozen.Freeze()
	testcluster.Session(t, testcluster.Except(c.Members, frozen), func(client *testcluster.Client) error {
		err := client.DeclareEmpty("orders", nil)
		for i := 0; i < 64 && err == nil; i++ { // more than its sockets and the leader's queue for it hold
			err = client.Confirmed("orders", amqp.Publishing{Body: make([]byte, 1<<20)})
		}
		return err
	})
	c.Revive()
	c.AwaitHealthy()
}

func TestDrainedPriorityQueuesStayEmptyAcrossLeaders(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	queues := map[string]amqp.Table{"classic": {"x-max-priority": 9}, "quorum": {"x-queue-type": "quorum"}}
	for queue, arguments := range queues {
		testcluster.Session(t, c.Members, func(client *testcluster.Client) error {
			err := client.DeclareEmpty(queue, arguments)
			for i := 0; i < 30 && err == nil; i++ {
				err = client.Confirmed(queue, amqp.Publishing{Priority: uint8(i % 10)})
			}
			for i := 0; i < 30 && err == nil; i++ {
				delivery, _, failure := client.Get(queue, false)
				err = errors.Join(failure, delivery.Ack(false))
			}
			if err != nil {
				return err
			}
			return client.Conn.Close()
		})
	}
	for round := range 4 {
		if round%2 == 0 {
			c.HandOver()
		} else {
			c.Leader().Kill()
			c.Revive()
		}
		c.AwaitHealthy()
		for queue := range queues {
			testcluster.Session(t, c.Members, func(client *testcluster.Client) error {
				state, err := client.QueueDeclarePassive(queue, true, false, false, false, nil)
				if state.Messages != 0 {
					t.Fatalf("%s has %d messages again", queue, state.Messages)
				}
				return err
			})
		}
	}
}

// dropConsumers connects 20,000 consumers through a follower, and drops them all at once.
func dropConsumers(tb testing.TB, c *testcluster.Cluster) {
	other, crowded := testcluster.Connect(tb, c.Leader()), testcluster.Connect(tb, c.Follower())
	awaitConsumers := func(want int) {
		poll.Until(tb, fmt.Sprint("there are ", want, " consumers"), func() bool {
			must(tb, other.Confirmed("orders", amqp.Publishing{}))
			return other.Declare(tb, "crowded", nil).Consumers == want
		})
	}
	other.Declare(tb, "orders", nil)
	other.Declare(tb, "crowded", nil)
	for range 200 {
		channel, err := crowded.Conn.Channel()
		must(tb, err)
		for i := range 100 {
			_, err := channel.Consume("crowded", fmt.Sprint(i), false, false, false, true, nil)
			must(tb, err)
		}
	}
	awaitConsumers(20_000)
	crowded.Drop()
	awaitConsumers(0)
}

func TestDroppingTwentyThousandConsumersDisturbsNoOtherClient(t *testing.T) {
	t.Parallel()
	dropConsumers(t, testcluster.Start(t, testcluster.Options{Size: 3, Direct: true}))
}

func TestNodesStopDownToTheLast(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond})
	first := c.Leader()
	first.Terminate(t)
	if !first.HasLogged("handing over") {
		t.Error("the leader stopped without handing over")
	}
	c.Members = testcluster.Except(c.Members, first)
	last := c.Leader()
	testcluster.Except(c.Members, last)[0].Terminate(t)
	last.Terminate(t) // It leads, and has records that can never be committed.
}

func TestWithoutAMajorityClientsAreToldAndNothingIsConfirmed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Leeway: testcluster.ShortLeeway})
	leader := c.Leader()
	client := testcluster.Connect(t, leader)
	client.Declare(t, "orders", nil)
	c.Isolate(leader)
	if client.Confirmed("orders", amqp.Publishing{}) == nil {
		t.Fatal("a leader that is cut off confirmed a message")
	}
	must(t, client.ExpectForcedClose())
	if _, err := testcluster.Dial([]*testcluster.Node{leader}); err == nil || !strings.Contains(err.Error(), "cannot reach a majority") {
		t.Errorf("a new client was told %v", err)
	}
	response, err := http.Get("http://" + leader.HTTP + "/api/overview")
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || leader.CheckReady() == nil {
		t.Errorf("HTTP answers %s, and readiness %v", response.Status, leader.CheckReady())
	}
}

func TestWhenTheLeaderFreezesNewClientsWait(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.ShortLeeway})
	leader := c.Leader()
	leader.Freeze()
	outcomes := make(chan error)
	for _, n := range testcluster.Except(c.Members, leader) {
		go func() {
			client, err := testcluster.Dial([]*testcluster.Node{n})
			if err == nil {
				client.Drop()
			}
			outcomes <- err
		}()
	}
	must(t, errors.Join(<-outcomes, <-outcomes))
}

// holdLastChance has a client of a follower hold a message that one failed delivery would dead-letter.
func holdLastChance(t *testing.T, c *testcluster.Cluster) *testcluster.Client {
	holder := testcluster.Connect(t, c.Follower())
	holder.Declare(t, "failed", nil)
	holder.Declare(t, "orders", amqp.Table{"x-delivery-limit": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"})
	must(t, holder.Confirmed("orders", amqp.Publishing{}))
	_, err := holder.TakeMessage(t, "orders")
	must(t, err)
	return holder
}

func TestOnlyTheLossOfTheClientItselfCountsAsAFailedDelivery(t *testing.T) {
	for name, test := range map[string]struct {
		lose   func(*testing.T, *testcluster.Client)
		endsIn string
	}{
		"its node stops":     {func(t *testing.T, c *testcluster.Client) { c.Node.Terminate(t) }, "orders"},
		"its node is killed": {func(_ *testing.T, c *testcluster.Client) { c.Node.Kill() }, "orders"},
		"its node freezes":   {func(_ *testing.T, c *testcluster.Client) { c.Node.Freeze() }, "orders"},
		"it leaves":          {func(_ *testing.T, c *testcluster.Client) { c.Drop() }, "failed"},
		"it dies in the middle of a stream of deliveries": {func(t *testing.T, c *testcluster.Client) {
			c.Declare(t, "stream", nil)
			for range 200 {
				must(t, c.Publish("", "stream", false, false, amqp.Publishing{Body: make([]byte, 64<<10)}))
			}
			deliveries, err := c.Consume("stream", "", true, false, false, false, nil)
			must(t, err)
			<-deliveries
			c.Drop()
		}, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.ShortLeeway})
			observer := testcluster.Connect(t, c.Leader())
			test.lose(t, holdLastChance(t, c))
			var endsIn string
			poll.Until(t, "the message is released", func() bool {
				for _, endsIn = range []string{"orders", "failed"} {
					state, err := observer.QueueDeclarePassive(endsIn, true, false, false, false, nil)
					must(t, err)
					if state.Messages > 0 {
						return true
					}
				}
				return false
			})
			if endsIn != test.endsIn {
				t.Errorf("the message is in %q", endsIn)
			}
		})
	}
}

func TestUsersDelaysAndRetriesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	c.Follower().Request(t, "PUT", "/api/users/ada", `{"password":"x","tags":"management"}`)
	const delay = 1500 * time.Millisecond
	client := testcluster.Connect(t, c.Members...)
	client.Declare(t, "retried", amqp.Table{"x-queue-type": "quorum"})
	client.Declare(t, "delayed", nil)
	must(t, client.Confirmed("retried", amqp.Publishing{}))
	must(t, client.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	must(t, client.QueueBind("delayed", "", "later", false, nil))
	delivery, err := client.TakeMessage(t, "retried")
	must(t, errors.Join(err, delivery.Reject(true)))
	published := time.Now()
	must(t, client.ConfirmedTo("later", "", amqp.Publishing{Headers: amqp.Table{"x-delay": delay.Milliseconds()}}))
	must(t, client.Conn.Close())

	leader := c.Leader()
	leader.Kill()
	client = testcluster.Connect(t, testcluster.Except(c.Members, leader)...)
	retried, err := client.TakeMessage(t, "retried")
	must(t, err)
	if count := retried.Headers["x-delivery-count"]; count != int64(1) {
		t.Errorf("the count of failed deliveries is %v", count)
	}
	_, err = client.TakeMessage(t, "delayed")
	must(t, err)
	if time.Since(published) < delay-time.Millisecond {
		t.Error("the delayed message came early")
	}
	c.Leader().Request(t, "GET", "/api/users/ada", "")
}

func limitFiles(t *testing.T, n *testcluster.Node, limit uint64) {
	must(t, unix.Prlimit(n.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
}

func TestARelayedClientIsToldWhenTheLeaderIsShortOfFiles(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Flags: []string{"--max-feature-level", "1"}})
	leader := c.Leader()
	limitFiles(t, leader, 64)
	for range 64 {
		client, err := testcluster.Dial(testcluster.Except(c.Members, leader))
		if err != nil && strings.Contains(err.Error(), "limit of 64 open files") {
			return
		}
		must(t, err)
		t.Cleanup(client.Drop)
	}
	t.Error("no client was told of the limit")
}

func TestIdleHTTPConnectionsLeaveFilesForTheStoreAndForProbes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 1, Direct: true})
	n := c.Leader()
	client := testcluster.Connect(t, n)
	client.Declare(t, "orders", nil)
	limitFiles(t, n, 128)
	var last net.Conn
	for range 200 {
		conn, err := net.Dial("tcp", n.HTTP)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		last = conn
	}
	must(t, last.SetDeadline(time.Now().Add(5*time.Second))) // Any socket is closed after 10 s without a request.
	if _, err := last.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("the connection that is beyond the reserve got %v", err)
	}
	for range 5 { // The log moves on to a new segment.
		must(t, client.Confirmed("orders", amqp.Publishing{Body: make([]byte, 8<<20)}))
	}
	poll.UntilOK(t, "a probe is answered", n.CheckReady)
}

func TestASuccessorBuildsItsTopologyBeforeAPlannedHandover(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	must(t, testcluster.Connect(t, c.Leader()).StoreOnly("orders", nil))
	poll.Until(t, "every member has applied it", func() bool {
		return !slices.ContainsFunc(c.Members, func(n *testcluster.Node) bool {
			metrics, _ := fetch("http://" + n.Metrics + "/metrics")
			return !strings.Contains(metrics, "warren_store_live_bytes") || strings.Contains(metrics, "warren_store_live_bytes 0\n")
		})
	})
	successor := c.HandOver()
	testcluster.AwaitMessage(t, c.Members, "orders")
	successor.AwaitLog(t, "prepared=true")
}
