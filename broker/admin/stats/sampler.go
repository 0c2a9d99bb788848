// Package stats measures a running broker: rates, their recent history, and the
// sums of each virtual host. It only reads counters that queues and
// exchanges keep anyway, so it costs a message nothing. It checks no permission.
package stats

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

const (
	// Interval is the time between samples, unless there are very many queues.
	Interval = 2 * time.Second
	// waitPerObject spaces out the samples of a large broker, so that they take about a hundredth of a core.
	// The time that a sample took would be no guide: one stall would leave the figures old just when they matter.
	waitPerObject = 200 * time.Microsecond
	// rateSamples is how many intervals a rate is the mean of.
	rateSamples = 3
)

// Subject is what is measured. The zero Subject is the whole broker.
type Subject struct {
	kind        control.Kind
	vhost, name string
}

// Queue is the subject for a queue.
func Queue(vhost, name string) Subject { return Subject{control.KindQueue, vhost, name} }

// Exchange is the subject for an exchange.
func Exchange(vhost, name string) Subject { return Subject{control.KindExchange, vhost, name} }

// VHost is the subject for the sum of a virtual host's queues and exchanges.
func VHost(name string) Subject { return Subject{control.KindVirtualHost, "", name} }

// Connection is the subject for a connection's bytes.
func Connection(c *amqp.ConnectionInfo) Subject { return Subject{"connection", c.LocalAddr, c.Addr} }

// The subjects for the creation and removal of objects.
var (
	QueueChurn      = Subject{kind: "queues"}
	ConnectionChurn = Subject{kind: "connections"}
	ChannelChurn    = Subject{kind: "channels"}
)

// Sampler lasts as long as its broker.
type Sampler struct {
	broker *core.Broker
	server *amqp.Directory
	since  time.Time
	rates  atomic.Pointer[Rates]
	// watchUntil is when channels stop being measured, in Unix milliseconds.
	watchUntil atomic.Int64

	// These belong to the goroutine that samples.
	round  int
	times  [rateSamples]time.Time
	meters map[Subject]*meter
	// oldest is ages.managed of the last round.
	oldest map[Subject]int64

	mu        sync.Mutex
	histories map[Subject]*history

	// restored is closed once earlier and the histories have what the last leader saved. Clients do not wait for that.
	restored chan struct{}
	earlier  earlier
	// saveMu guards savedAt, which is this leader's totals at the last save.
	saveMu  sync.Mutex
	savedAt core.Totals
}

// Start samples a broker until it closes.
func Start(broker *core.Broker, server *amqp.Directory) *Sampler {
	s := &Sampler{broker: broker, server: server, since: time.Now(), meters: map[Subject]*meter{}, histories: map[Subject]*history{{}: {}}}
	for i := range s.times {
		s.times[i] = s.since
	}
	s.rates.Store(new(Rates))
	s.restored = make(chan struct{})
	go s.run(broker.TakeFigures(s.save))
	return s
}

// Since is when sampling began, which is when this member became the leader.
func (s *Sampler) Since() time.Time { return s.since }

// Rates returns the rates of the last sample.
func (s *Sampler) Rates() Rates { return *s.rates.Load() }

func (s *Sampler) run(figures []byte) {
	s.restore(figures)
	close(s.restored)
	lastSave := s.since
	for wait := Interval; ; {
		select {
		case <-s.broker.Closed():
			return
		case <-time.After(wait):
			now := time.Now()
			found, objects := s.sample(now)
			if now.Sub(lastSave) >= saveInterval {
				lastSave = now
				s.save()
			}
			wait = min(max(Interval, time.Duration(objects)*waitPerObject), 15*Interval)
			found.followUp(s.broker)
		}
	}
}

// snapshot is one round of sampling.
type snapshot struct {
	*Sampler
	now     time.Time
	seconds float64
	busy    Rates
	vhosts  map[string]*control.Sample
	ages    ages
	// objects counts what has been measured.
	objects int
}

func (s *Sampler) sample(now time.Time) (found ages, objects int) {
	s.round++
	oldest := &s.times[s.round%rateSamples]
	snap := snapshot{
		Sampler: s, now: now, seconds: now.Sub(*oldest).Seconds(),
		busy: Rates{others: map[Subject]Rate{}}, vhosts: map[string]*control.Sample{}, ages: ages{managed: make(map[Subject]int64, len(s.oldest))},
	}
	*oldest = now

	var whole control.Sample
	for _, v := range s.broker.VHosts() {
		sum := snap.measureVHost(v.Name)
		snap.vhosts[v.Name] = sum
		Add(&whole, sum.Counts, control.Rates{})
	}
	totals := s.broker.Totals()
	values := ValuesOf(totals.Totals, whole.Counts)
	values[In], values[Unroutable] = totals.Received, totals.Unroutable
	snap.measureMessages(Subject{}, 0, whole.Counts, values)
	snap.measure(QueueChurn, 0, Values{In: totals.QueuesCreated, Out: totals.QueuesDeleted})
	snap.measureClients()

	for of, m := range s.meters {
		if m.round != s.round {
			delete(s.meters, of)
		}
	}
	s.finishHistories(now, snap.vhosts)
	snap.busy.sortQueues()
	s.rates.Store(new(snap.busy))
	s.oldest = snap.ages.managed
	return snap.ages, snap.objects
}

func (s *snapshot) measureVHost(name string) *control.Sample {
	var sum control.Sample
	var rate Rate
	for q := range s.broker.Queues(name) {
		counts := CountsOf(q.Counts)
		values := ValuesOf(q.Totals, counts)
		if q.Stream != nil {
			values[Lag] = q.Stream.Last().Lag
		}
		rate.Add(s.measureMessages(Queue(name, q.Name), q.ID, counts, values))
		s.ages.note(q, s.oldest)
		Add(&sum, counts, control.Rates{})
	}
	rate[In] = 0 // A message that enters several queues was published once.
	for x := range s.broker.Exchanges(name) {
		counts := heldBy(x)
		own := s.measureMessages(Exchange(name, x.Name), x.ID, counts, Values{In: x.In, Out: x.Out, Unroutable: x.Unroutable.Count})
		rate[In] += own[In]
		rate[Unroutable] += own[Unroutable]
		Add(&sum, counts, control.Rates{})
	}
	if rate != (Rate{}) {
		s.busy.others[VHost(name)] = rate
	}
	sum.Rates = rate.Messages()
	return &sum
}

func (s *snapshot) measureClients() {
	churn := s.server.Churn()
	s.measure(ConnectionChurn, 0, Values{In: churn.ConnectionsOpened, Out: churn.ConnectionsClosed})
	s.measure(ChannelChurn, 0, Values{In: churn.ChannelsOpened, Out: churn.ChannelsClosed})
	for _, connection := range s.server.Connections(amqp.Filter{}) {
		c := connection.Info()
		rate := s.measure(Connection(&c), uint64(c.OpenedAt.UnixNano()), Values{In: c.BytesReceived, Out: c.BytesSent})
		// Heartbeats alone stay under this.
		const idleBytesPerSecond = 10
		if rate[In]+rate[Out] > idleBytesPerSecond {
			s.measureChannels(connection)
		}
	}
}

// measureMessages is measure for a subject that can have a history.
func (s *snapshot) measureMessages(of Subject, id uint64, counts control.Counts, now Values) Rate {
	rate := s.measure(of, id, now)
	s.record(of, s.now, control.Sample{Counts: counts, Rates: rate.Messages()})
	return rate
}

func (s *snapshot) measure(of Subject, id uint64, now Values) Rate {
	s.objects++
	m := s.meters[of]
	if m == nil && now == (Values{}) {
		return Rate{}
	}
	if m == nil || m.id != id || now[In] < m.last[In] {
		m = &meter{id: id} // It is a new object, perhaps under an old name.
		if s.round == 1 {
			copy(m.last[Ready:], now[Ready:]) // The backlog that a new leader finds has not just arrived.
		}
		s.meters[of] = m
	}
	rate := m.update(s.round, s.seconds, now)
	switch {
	case rate == Rate{}:
	case of.kind == control.KindQueue:
		s.busy.queues = append(s.busy.queues, queueRate{id, rate})
	default:
		s.busy.others[of] = rate
	}
	return rate
}
