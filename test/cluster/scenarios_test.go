package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/test/poll"
)

func TestTheMajorityConfirmsWhileAFollowerIsFrozen(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	frozen := c.follower()
	frozen.Freeze()
	session(t, except(c.members, frozen), func(client *client) error {
		err := client.declareEmpty("orders", nil)
		for i := 0; i < 64 && err == nil; i++ { // more than its sockets and the leader's queue for it hold
			err = client.confirmed("orders", amqp.Publishing{Body: make([]byte, 1<<20)})
		}
		return err
	})
	c.revive()
	c.awaitHealthy()
}

func TestDrainedPriorityQueuesStayEmptyAcrossLeaders(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	queues := map[string]amqp.Table{"classic": {"x-max-priority": 9}, "quorum": {"x-queue-type": "quorum"}}
	for queue, arguments := range queues {
		session(t, c.members, func(client *client) error {
			err := client.declareEmpty(queue, arguments)
			for i := 0; i < 30 && err == nil; i++ {
				err = client.confirmed(queue, amqp.Publishing{Priority: uint8(i % 10)})
			}
			for i := 0; i < 30 && err == nil; i++ {
				delivery, _, failure := client.Get(queue, false)
				err = errors.Join(failure, delivery.Ack(false))
			}
			if err != nil {
				return err
			}
			return client.conn.Close()
		})
	}
	for round := range 4 {
		if round%2 == 0 {
			c.handOver()
		} else {
			c.leader().Kill()
			c.revive()
		}
		c.awaitHealthy()
		for queue := range queues {
			session(t, c.members, func(client *client) error {
				state, err := client.QueueDeclarePassive(queue, true, false, false, false, nil)
				if state.Messages != 0 {
					t.Fatalf("%s has %d messages again", queue, state.Messages)
				}
				return err
			})
		}
	}
}

// It is not parallel, as each election that other tests' load caused would cost it another try.
func TestDroppingTwentyThousandConsumersCausesNoElection(t *testing.T) {
	c := startCluster(t, options{size: 3, direct: true})
	awaitConsumers := func(other *client, want int) (err error) {
		poll.Until(t, fmt.Sprint("there are ", want, " consumers"), func() bool {
			state, failure := other.QueueDeclarePassive("crowded", true, false, false, false, nil)
			err = errors.Join(failure, other.confirmed("orders", amqp.Publishing{}))
			return err != nil || state.Consumers == want
		})
		return err
	}
	c.undisturbed(func() error {
		before := c.awaitHealthy().Term
		other := session(t, []*node{c.leader()}, func(client *client) error { return client.declareEmpty("orders", nil) })
		defer other.drop()
		crowded, _ := c.passedClient(func(client *client) error {
			err := client.declareEmpty("crowded", nil)
			for i := 0; i < 20_000 && err == nil; i++ {
				if _, err = client.Consume("crowded", fmt.Sprint(i), false, false, false, true, nil); err == nil && i%100 == 99 {
					client.Channel, err = client.conn.Channel()
				}
			}
			if err != nil {
				return err
			}
			return awaitConsumers(client, 20_000)
		})
		crowded.drop()
		err := awaitConsumers(other, 0)
		if after := c.awaitHealthy().Term; after != before {
			return fmt.Errorf("the term went from %d to %d", before, after)
		}
		return err
	})
}

func TestNodesStopDownToTheLast(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	startWorkload(c, 4*time.Millisecond, false)
	var first *node
	c.undisturbed(func() error {
		first = c.leader()
		if first.Terminate(t); !first.hasLogged("handing over") {
			return errors.New("the leader stopped without handing over")
		}
		return nil
	})
	c.members = except(c.members, first)
	last := c.leader()
	except(c.members, last)[0].Terminate(t)
	last.Terminate(t) // it leads, and has records that can never be committed
}

func TestWithoutAMajorityClientsAreToldAndNothingIsConfirmed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3})
	var leader *node
	c.undisturbed(func() error {
		leader = c.leader()
		client := session(t, []*node{leader}, func(client *client) error { return client.declareEmpty("orders", nil) })
		c.isolate(leader)
		if client.confirmed("orders", amqp.Publishing{}) == nil {
			t.Fatal("a leader that is cut off confirmed a message")
		}
		return client.expectFarewell()
	})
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
		t.Log("the leader is", name)
		c.undisturbed(func() error {
			client, leader := c.passedClient(func(*client) error { return nil })
			lose(leader)
			return client.expectFarewell()
		})
	}
}

func TestClientsThatArriveDuringAnElectionWait(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	c.undisturbed(func() error {
		leader := c.leader()
		leader.Freeze()
		outcomes := make(chan error)
		for _, n := range except(c.members, leader) {
			go func() {
				client, err := dial([]*node{n})
				if err == nil {
					client.drop()
				}
				outcomes <- err
			}()
		}
		return errors.Join(<-outcomes, <-outcomes)
	})
}

func TestAFrozenFollowersClientsLoseTheirHold(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	holder, _ := c.passedClient(func(client *client) error {
		err := client.storeOnly("orders", nil)
		if err == nil {
			_, err = client.takeMessage(t, "orders")
		}
		return err
	})
	holder.node.Freeze()
	awaitMessage(t, except(c.members, holder.node), "orders")
}

func TestUsersDelaysAndRetriesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	c.follower().request(t, "PUT", "/api/users/ada", `{"password":"x","tags":"management"}`)
	const delay = 1500 * time.Millisecond
	var published time.Time
	prepare := func(client *client) error {
		err := errors.Join(
			client.declareEmpty("retried", amqp.Table{"x-queue-type": "quorum"}),
			client.confirmed("retried", amqp.Publishing{}),
			client.declareEmpty("delayed", nil),
			client.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}),
			client.QueueBind("delayed", "", "later", false, nil),
		)
		if err != nil {
			return err
		}
		delivery, err := client.takeMessage(t, "retried")
		published = time.Now()
		return errors.Join(err, delivery.Reject(true),
			client.Publish("later", "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{"x-delay": delay.Milliseconds()}}),
			client.conn.Close())
	}
	// A connection that is lost with the message in hand adds to its count, so then all begins again.
	c.undisturbed(func() error {
		session(t, c.members, prepare)
		leader := c.leader()
		leader.Kill()
		client := connect(t, except(c.members, leader)...)
		defer client.drop()
		retried, err := client.takeMessage(t, "retried")
		if count := retried.Headers["x-delivery-count"]; err == nil && count != int64(1) {
			t.Errorf("the count of failed deliveries is %v", count)
		}
		_, failure := client.takeMessage(t, "delayed")
		if failure == nil && time.Since(published) < delay-time.Millisecond {
			t.Error("the delayed message came early")
		}
		return errors.Join(err, failure)
	})
	c.leader().request(t, "GET", "/api/users/ada", "")
}

func TestAPassedClientIsToldWhenTheLeaderIsShortOfFiles(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	c.undisturbed(func() error {
		leader := c.leader()
		defer leader.Kill() // which lifts the limit
		must(t, unix.Prlimit(leader.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: 64}, nil))
		for range 64 {
			client, err := dial(except(c.members, leader))
			if err == nil {
				t.Cleanup(client.drop)
			} else if strings.Contains(err.Error(), "limit of 64 open files") {
				return nil
			}
		}
		return errors.New("no client was told of the limit")
	})
}
