// Package stats measures a running broker: rates, their recent history, and the
// sums of each virtual host. It only reads counters that queues and
// exchanges keep anyway, so it costs a message nothing. It checks no permission.
package stats

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

const (
	// Interval is the time between samples, unless there are very many queues.
	Interval = 2 * time.Second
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

// Exchange is the subject for an exchange. Its Published rate is what comes in, and Delivered what goes out.
func Exchange(vhost, name string) Subject { return Subject{control.KindExchange, vhost, name} }

// VHost is the subject for the sum of a virtual host's queues and exchanges.
func VHost(name string) Subject { return Subject{control.KindVirtualHost, "", name} }

// Rates holds the subjects whose rates are not zero. It must not be changed.
type Rates map[Subject]control.Rates

// Sampler lasts as long as its broker.
type Sampler struct {
	broker *core.Broker
	since  time.Time
	rates  atomic.Pointer[Rates]

	// These belong to the goroutine that samples.
	round  int
	times  [rateSamples]time.Time
	meters map[Subject]*meter

	mu        sync.Mutex
	histories map[Subject]*history
}

// Start samples a broker until it closes.
func Start(broker *core.Broker) *Sampler {
	s := &Sampler{broker: broker, since: time.Now(), meters: map[Subject]*meter{}, histories: map[Subject]*history{{}: {}}}
	for i := range s.times {
		s.times[i] = s.since
	}
	s.rates.Store(new(Rates))
	go s.run()
	return s
}

// Since is when sampling began, which is when this member became the leader.
func (s *Sampler) Since() time.Time { return s.since }

// Rates returns the rates of the last sample.
func (s *Sampler) Rates() Rates { return *s.rates.Load() }

func (s *Sampler) run() {
	for wait := Interval; ; {
		select {
		case <-s.broker.Closed():
			return
		case now := <-time.After(wait):
			s.sample(now)
			// With very many queues, sample less often rather than take more of a core.
			wait = min(max(Interval, 100*time.Since(now)), 15*Interval)
		}
	}
}

// counters are a subject's running totals.
type counters struct{ published, delivered, acked, unroutable int64 }

// meter keeps a subject's last counters. Only subjects that have seen a message have one.
type meter struct {
	id    uint64
	past  [rateSamples]counters
	round int
}

// snapshot is one round of sampling.
type snapshot struct {
	*Sampler
	now     time.Time
	seconds float64
	busy    Rates
	vhosts  map[string]*control.Sample
}

func (s *Sampler) sample(now time.Time) {
	s.round++
	oldest := &s.times[s.round%rateSamples]
	snap := snapshot{s, now, now.Sub(*oldest).Seconds(), Rates{}, map[string]*control.Sample{}}
	*oldest = now

	var whole control.Sample
	for _, v := range s.broker.VHosts() {
		sum := snap.measureVHost(v.Name)
		snap.vhosts[v.Name] = sum
		Add(&whole, sum.Counts, control.Rates{})
	}
	totals := s.broker.Totals()
	snap.measure(Subject{}, 0, whole.Counts, counters{totals.Received, totals.Delivered, totals.Acknowledged, totals.Unroutable})

	for of, m := range s.meters {
		if m.round != s.round {
			delete(s.meters, of)
		}
	}
	s.finishHistories(now, snap.vhosts)
	s.rates.Store(&snap.busy)
}

func (s *snapshot) measureVHost(name string) *control.Sample {
	sum := new(control.Sample)
	for q := range s.broker.Queues(name) {
		counts := CountsOf(q.Counts)
		rates := s.measure(Queue(name, q.Name), q.ID, counts, counters{q.Totals.Published, q.Totals.Delivered, q.Totals.Acknowledged, 0})
		Add(sum, counts, control.Rates{Delivered: rates.Delivered, Acked: rates.Acked})
	}
	for x := range s.broker.Exchanges(name) {
		counts := control.Counts{Delayed: x.Delayed}
		rates := s.measure(Exchange(name, x.Name), 0, counts, counters{published: x.In, delivered: x.Out})
		Add(sum, counts, control.Rates{Published: rates.Published})
	}
	if sum.Rates != (control.Rates{}) {
		s.busy[VHost(name)] = sum.Rates
	}
	return sum
}

func (s *snapshot) measure(of Subject, id uint64, counts control.Counts, now counters) (rates control.Rates) {
	if now != (counters{}) {
		m := s.meters[of]
		if m == nil || m.id != id || now.published < m.past[m.round%rateSamples].published {
			m = &meter{id: id} // It is a new object, perhaps under an old name.
			s.meters[of] = m
		}
		then := &m.past[s.round%rateSamples]
		rate := func(now, then int64) float64 { return float64(max(now-then, 0)) / s.seconds }
		rates = control.Rates{
			Published: rate(now.published, then.published), Delivered: rate(now.delivered, then.delivered),
			Acked: rate(now.acked, then.acked), Unroutable: rate(now.unroutable, then.unroutable),
		}
		*then, m.round = now, s.round
	}
	if rates != (control.Rates{}) {
		s.busy[of] = rates
	}
	s.record(of, s.now, control.Sample{Counts: counts, Rates: rates})
	return rates
}
