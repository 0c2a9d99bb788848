package cluster

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/steady"
	"github.com/warren-mq/warren/test/testcluster"
)

// library makes a client that connects to a URL.
type library func(url string) steady.Program

func amqp091(url string) steady.Program {
	return steady.Go(func() (*amqp.Connection, error) { return amqp.Dial(url) })
}

// steadyClients are a client with no recovery on each member. One is replaced only if a fault has ended its connection.
type steadyClients struct {
	t          *testing.T
	cluster    *testcluster.Cluster
	libraries  []library
	clients    map[*testcluster.Node]*steady.Client
	stalls     *steady.Stalls
	started    int
	confirmed  int
	repeated   int
	violations []string
}

func startSteadyClients(t *testing.T, c *testcluster.Cluster, libraries []library) *steadyClients {
	s := &steadyClients{t: t, cluster: c, libraries: libraries, clients: map[*testcluster.Node]*steady.Client{}}
	s.stalls = steady.WatchStalls(t, testcluster.ShortLeeway)
	s.settle()
	return s
}

// settle waits until every member has a client that makes progress.
func (s *steadyClients) settle() {
	s.t.Helper()
	s.cluster.AwaitHealthy()
	for i, n := range s.cluster.Members {
		if client := s.clients[n]; client != nil {
			client.AwaitProgress()
			if client.Closed() == "" {
				continue
			}
			s.finish(n)
		}
		s.started++
		address := url.URL{Scheme: "amqp", User: url.UserPassword(testcluster.Username, testcluster.Password), Host: n.AMQP}
		s.clients[n] = steady.Start(s.t, fmt.Sprint("client-", s.started, "-"), s.libraries[i%len(s.libraries)](address.String()))
		s.clients[n].AllowFor(s.stalls)
		s.clients[n].AwaitProgress()
	}
}

func (s *steadyClients) finish(n *testcluster.Node) {
	s.t.Helper()
	auditor := testcluster.Connect(s.t, s.cluster.Leader())
	defer auditor.Drop()
	outcome := s.clients[n].Finish(auditor.Conn)
	delete(s.clients, n)
	s.confirmed += outcome.Confirmed
	s.repeated += outcome.Repeated
	s.violations = append(s.violations, outcome.Violations...)
}

func (s *steadyClients) finishAll() {
	s.t.Helper()
	for n := range s.clients {
		s.finish(n)
	}
}

// strike lets a fault last until the others have a leader.
func (s *steadyClients) strike(f fault, victim *testcluster.Node, random *rand.Rand) {
	s.t.Helper()
	c := s.cluster
	switch f.name {
	case "hand over":
		defer s.leaveBacklog()()
	case resetSessions.name, muteSessions.name:
	case "stop":
		defer s.leaveBacklog()()
		s.clients[victim].Excuse(steady.MemberStops)
	default:
		s.clients[victim].Excuse(steady.MemberLost)
		for _, client := range s.clients {
			client.Excuse(steady.LeaderLost)
		}
	}
	f.strike(c, victim, random)
	if others := testcluster.Except(c.Members, victim); f.name == "stop" || slices.ContainsFunc(unplannedFaults, f.is) {
		poll.UntilOK(s.t, "the others have a leader", func() error { return testcluster.ExpectLeaderOtherThan(others[0], victim) })
		for _, n := range others {
			s.clients[n].AwaitProgress()
		}
	}
	c.Revive()
	s.settle()
}

// leaveBacklog stores transient messages, since those of the clients are delivered at once. The result looks for them.
func (s *steadyClients) leaveBacklog() (check func()) {
	const queue, count = "backlog", 500
	stalls := s.stalls.Count()
	client := testcluster.Connect(s.t, s.cluster.Leader())
	defer client.Conn.Close()
	client.Declare(s.t, queue, nil)
	publishNumbered(s.t, client, queue, 0, count, nil)
	return func() {
		client := testcluster.Connect(s.t, s.cluster.Leader())
		defer client.Conn.Close()
		if left, err := client.QueueDelete(queue, false, false, false); left != count && s.stalls.Count() == stalls {
			s.violations = append(s.violations, fmt.Sprintf("lost: %d of %d waiting transient messages are left (%v)", left, count, err))
		}
	}
}

func (f fault) is(other fault) bool { return f.name == other.name }

func faultsNamed(names ...string) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !slices.Contains(names, f.name) })
}

var (
	resetSessions = fault{"reset the sessions' connections", func(c *testcluster.Cluster, _ *testcluster.Node, _ *rand.Rand) { c.Network.BreakSessions(false) }}
	muteSessions  = fault{"mute the sessions' connections", func(c *testcluster.Cluster, _ *testcluster.Node, _ *rand.Rand) { c.Network.BreakSessions(true) }}
	// harmlessFaults must cost no client a message or a mark.
	harmlessFaults = append(faultsNamed("hand over", "stop"), resetSessions, muteSessions)
	// unplannedFaults leave the other members a majority, and each other.
	unplannedFaults = faultsNamed("kill", "freeze", "isolate", "cut what it sends", "cut what it receives", "erase its disk")
)

// strikeSteadyClients goes through rounds of faults. Each round has new clients, and
// the harmless faults first, since after any other a client must put up with some losses.
func strikeSteadyClients(t *testing.T, count int, libraries ...library) {
	random := newRandom(t)
	c := testcluster.Start(t, testcluster.Options{Size: 3, Leeway: testcluster.ShortLeeway})
	s := startSteadyClients(t, c, libraries)
	var round []fault
	for i := 0; i < count && s.violations == nil; i++ {
		if len(round) == 0 {
			round = slices.Concat(shuffled(harmlessFaults, random), shuffled(unplannedFaults, random))
			if i > 0 {
				s.finishAll()
				s.settle()
			}
		}
		victim := c.Leader()
		if random.IntN(4) == 0 {
			victim = c.Follower()
		}
		t.Logf("%d: %s, %s", i+1, round[0].name, victim.Address)
		s.strike(round[0], victim, random)
		round = round[1:]
	}
	s.finishAll()
	if s.violations != nil {
		t.Errorf("%d violations, among them: %q", len(s.violations), s.violations[:min(len(s.violations), 20)])
	}
	t.Logf("%d clients had %d messages confirmed, and %d repeated", s.started, s.confirmed, s.repeated)
}

func TestFaultsUnderClientsWithNoRecovery(t *testing.T) {
	t.Parallel()
	strikeSteadyClients(t, len(harmlessFaults)+3, amqp091)
}

func TestARollingRestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	s := startSteadyClients(t, c, []library{amqp091})
	for _, n := range c.Members {
		s.strike(faultsNamed("stop")[0], n, nil)
	}
	s.finishAll()
	if s.violations != nil || s.repeated > 0 && s.stalls.Count() == 0 {
		t.Errorf("%d acknowledged messages came again, and the violations are %q", s.repeated, s.violations)
	}
}

// brokenBroker is a broker with one line changed, and how that shows.
type brokenBroker struct {
	change
	fault string
	// violations are the kinds of which one must be found.
	violations []string
}

func (b brokenBroker) expectCaught(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Size: 3, Program: buildChangedBroker(t, b.change), Leeway: testcluster.ShortLeeway})
	s := startSteadyClients(t, c, []library{amqp091})
	// Some faults show only if a message is in flight at just that moment.
	const attempts = 20
	for range attempts {
		s.strike(faultsNamed(b.fault)[0], c.Leader(), nil)
		s.finishAll()
		for _, kind := range b.violations {
			if slices.ContainsFunc(s.violations, func(v string) bool { return strings.HasPrefix(v, kind) }) {
				return
			}
		}
		s.settle()
	}
	t.Errorf("none of %q was found: %q", b.violations, s.violations)
}
