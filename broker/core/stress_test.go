package core_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/lonehost"
	"github.com/warren-mq/warren/test/poll"
)

var stressSeeds = flag.Uint64("stress-seeds", 1, "how many seeds the stress test runs")

const publishers, perPublisher = 3, 500

// Every message goes to all of these. The kept ones must account for it, and the rest are purged and deleted.
var (
	kept = map[string]amqp091.Table{
		"classic": {"x-max-priority": 3, "x-single-active-consumer": true},
		"quorum":  {"x-queue-type": "quorum", "x-delivery-limit": 2, "x-delayed-retry-type": "failed", "x-delayed-retry-min": 2},
	}
	volatile = map[string]amqp091.Table{
		"expiring": {"x-message-ttl": 20, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "short"},
		"short":    {"x-max-length": 100, "x-dead-letter-exchange": "nowhere", "x-dead-letter-strategy": "at-least-once"},
		"plain":    nil,
	}
)

type stress struct {
	t    *testing.T
	addr string

	mu sync.Mutex
	// Both are keyed by queue and id.
	unflagged, finished map[string]int
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
		runtime.Goexit()
	}
}

// session runs use on a new connection, and then closes it or cuts it.
func (s *stress) session(cut bool, use func(ch *amqp091.Channel)) {
	socket, err := net.Dial("tcp", s.addr)
	check(s.t, err)
	defer socket.Close()
	conn, err := amqp091.Open(socket, amqp091.Config{SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: "/"})
	check(s.t, err)
	ch, err := conn.Channel()
	check(s.t, err)
	if use(ch); !cut {
		check(s.t, conn.Close())
	}
}

func (s *stress) declare(ch *amqp091.Channel, name, exchange string, arguments amqp091.Table) {
	_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
	check(s.t, err)
	check(s.t, ch.QueueBind(name, name, exchange, false, nil))
}

// bodyOf gives bodies that are copied, lent, and assembled from several frames.
func bodyOf(id int) []byte {
	size := []int{10, 300, 3000, 20_000}[id%4]
	if id%101 == 0 {
		size = 300_000
	}
	return bytes.Repeat([]byte{byte(id)}, size)
}

func (s *stress) publish(random *rand.Rand, first int, transactions bool) {
	s.session(false, func(ch *amqp091.Channel) {
		if transactions {
			check(s.t, ch.Tx())
		} else {
			check(s.t, ch.Confirm(false))
		}
		for id := first; id < first+perPublisher; id++ {
			confirm, err := ch.PublishWithDeferredConfirm("all", "", false, false, amqp091.Publishing{
				MessageId: strconv.Itoa(id), Body: bodyOf(id), DeliveryMode: 1 + uint8(random.IntN(2)), Priority: uint8(random.IntN(7)),
				Headers: amqp091.Table{"x-delay": max(0, random.IntN(40)-30)},
			})
			switch check(s.t, err); {
			case id%20 != 19:
			case transactions:
				check(s.t, ch.TxCommit())
			case !confirm.Wait():
				s.t.Errorf("message %d was refused", id)
			}
		}
	})
}

// note checks a delivery, and records it and whether it is being acknowledged.
func (s *stress) note(queue string, d *amqp091.Delivery, finished bool) {
	if id, _ := strconv.Atoi(d.MessageId); !bytes.Equal(d.Body, bodyOf(id)) {
		s.t.Errorf("%s gave message %d with another's body", queue, id)
	}
	origin := strings.TrimSuffix(queue, ".dead")
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := queue + " " + d.MessageId; !d.Redelivered && kept[origin] != nil {
		if s.unflagged[key]++; s.unflagged[key] > 1 {
			s.t.Errorf("%s came twice as new", key)
		}
	}
	if finished {
		s.finished[origin+" "+d.MessageId]++
	}
}

func (s *stress) consume(random *rand.Rand, queue string) {
	s.session(random.IntN(2) == 0, func(ch *amqp091.Channel) {
		check(s.t, ch.Qos(random.IntN(30), 0, random.IntN(2) == 0))
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		if err != nil && kept[queue] == nil {
			return // it is being declared again
		}
		check(s.t, err)
		for range random.IntN(60) {
			var d amqp091.Delivery
			select {
			case d = <-deliveries:
			case <-time.After(10 * time.Millisecond):
			}
			if d.MessageId == "" {
				return
			}
			choice := random.IntN(8)
			switch s.note(queue, &d, choice > 3); choice {
			case 0: // held until the connection ends
			case 1:
				check(s.t, d.Nack(false, true))
			case 2, 3:
				check(s.t, d.Reject(choice == 2))
			default:
				check(s.t, d.Ack(false))
			}
		}
	})
}

func (s *stress) disturb(random *rand.Rand, queue string) {
	s.session(false, func(ch *amqp091.Channel) {
		var err error
		switch time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond); random.IntN(3) {
		case 0:
			_, err = ch.QueuePurge(queue, false)
		case 1:
			_, err = ch.QueueDelete(queue, false, false, false)
			s.declare(ch, queue, "all", volatile[queue])
		default:
			_, _, err = ch.Get(queue, false)
		}
		check(s.t, err)
	})
}

func (s *stress) run(seed uint64, log *heldlog.Log) {
	var publishing, others sync.WaitGroup
	done, streams := make(chan struct{}), uint64(0)
	newRandom := func() *rand.Rand { streams++; return rand.New(rand.NewPCG(seed, streams)) }
	repeat := func(step func(*rand.Rand, string), queue string) {
		random := newRandom()
		others.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					step(random, queue)
				}
			}
		})
	}
	for i := range publishers {
		random := newRandom()
		publishing.Go(func() { s.publish(random, i*perPublisher, i == 0) })
	}
	for _, queue := range []string{"classic", "classic", "quorum", "quorum", "plain", "short"} {
		repeat(s.consume, queue)
	}
	for queue := range volatile {
		repeat(s.disturb, queue)
	}
	repeat(func(random *rand.Rand, _ string) { // a slow disk
		log.Hold(true)
		time.Sleep(time.Duration(random.IntN(5)) * time.Millisecond)
		log.Hold(false)
		time.Sleep(time.Millisecond)
	}, "")
	publishing.Wait()
	close(done)
	others.Wait()
}

// drain empties the kept queues, once all that is delayed has come back.
func (s *stress) drain(broker *core.Broker) {
	s.session(false, func(ch *amqp091.Channel) {
		poll.Until(s.t, "all is at rest", func() bool {
			x, _ := broker.Exchange("/", "all")
			classic, _ := broker.Queue("/", "classic")
			quorum, _ := broker.Queue("/", "quorum")
			return x.Delayed == 0 && classic.Counts.Held() == classic.Counts.Ready && quorum.Counts.Held() == quorum.Counts.Ready
		})
		for _, queue := range []string{"classic", "classic.dead", "quorum", "quorum.dead"} {
			for {
				d, found, err := ch.Get(queue, true)
				if check(s.t, err); !found {
					break
				}
				s.note(queue, &d, true)
			}
		}
		for queue := range volatile {
			_, err := ch.QueueDelete(queue, false, false, false)
			check(s.t, err)
		}
	})
}

func TestStressLosesNothingAndLeavesNothing(t *testing.T) {
	for seed := range *stressSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { stressOnce(t, seed) })
	}
}

func stressOnce(t *testing.T, seed uint64) {
	log, scratch := heldlog.New(t), heldlog.NewScratch(t)
	broker, err := core.Open(core.Config{Log: log, Scratch: scratch, MemoryLimit: 96 << 20})
	check(t, err)
	member := session.NewMember(broker.MemoryLimit())
	server := amqp.NewServer(member, amqp.Config{})
	defer lonehost.Link(member, broker, nil)()
	defer server.Shutdown("the test is over")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.Serve(conn, amqp.Peer{Loopback: true})
		}
	}()

	s := &stress{t: t, addr: listener.Addr().String(), unflagged: map[string]int{}, finished: map[string]int{}}
	s.session(false, func(ch *amqp091.Channel) {
		check(t, ch.ExchangeDeclare("all", routing.Delayed, true, false, false, false, amqp091.Table{"x-delayed-type": "fanout"}))
		for queue, arguments := range kept {
			arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "amq.direct", queue+".dead"
			s.declare(ch, queue, "all", arguments)
			s.declare(ch, queue+".dead", "amq.direct", nil)
		}
		for queue, arguments := range volatile {
			s.declare(ch, queue, "all", arguments)
		}
	})
	s.run(seed, log)
	poll.Until(t, "the connections have ended", func() bool { return broker.UserUsage("guest").Connections == 0 })
	s.drain(broker)
	for queue := range kept {
		for id := range publishers * perPublisher {
			if s.finished[fmt.Sprint(queue, " ", id)] == 0 {
				t.Errorf("%s lost message %d", queue, id)
			}
		}
	}
	poll.Until(t, "no byte is resident", func() bool { return broker.Resident() == 0 })
	for id := range uint64(1000) { // more than the test makes objects
		for priority := range uint8(4) {
			for _, source := range []journal.Reader{log, scratch} {
				check(t, source.Read(queue.Lane(id, priority), 0, 1<<32, func(seq uint64, _ []byte) bool {
					t.Errorf("message %d of queue %d is still stored", seq, id)
					return false
				}))
			}
		}
	}
	poll.Until(t, "no connection or queue has a goroutine", func() bool {
		stacks := make([]byte, 1<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		return !bytes.Contains(stacks, []byte("amqp.(*connection)")) && !bytes.Contains(stacks, []byte("core.(*Queue)"))
	})
}
