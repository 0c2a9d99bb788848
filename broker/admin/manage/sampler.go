package manage

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

const (
	sampleInterval = 2 * time.Second
	// rateSamples is how many intervals a rate is the mean of.
	rateSamples = 3
	historySpan = 5 * time.Minute
	// Busy objects get a history unasked while there are few, and any gets one when it is looked at.
	maxUnaskedHistories, maxHistories = 128, 192
)

// subject is what is measured. The zero subject is the whole broker, and a user's is the virtual hosts that it sees.
type subject struct {
	kind        control.Kind
	vhost, name string
}

// reading is a subject's running totals.
type reading struct{ published, delivered, acked, unroutable int64 }

// meter turns readings into rates. Only subjects that have seen a message have one.
type meter struct {
	id   uint64
	past [rateSamples]reading
	tick int
}

// sampler reads the counters that queues and exchanges keep anyway, so rates cost a message nothing.
type sampler struct {
	broker *core.Broker
	since  time.Time
	rates  atomic.Pointer[map[subject]control.Rates]

	// These belong to run.
	tick   int
	times  [rateSamples]time.Time
	meters map[subject]*meter

	mu        sync.Mutex
	histories map[subject]*history
}

func newSampler(broker *core.Broker) *sampler {
	s := &sampler{broker: broker, since: time.Now(), meters: map[subject]*meter{}, histories: map[subject]*history{{}: {}}}
	for i := range s.times {
		s.times[i] = s.since
	}
	s.rates.Store(new(map[subject]control.Rates))
	return s
}

// latest returns the rates that are not zero.
func (s *sampler) latest() map[subject]control.Rates { return *s.rates.Load() }

func (s *sampler) run() {
	for wait := sampleInterval; ; {
		select {
		case <-s.broker.Closed():
			return
		case now := <-time.After(wait):
			s.sample(now)
			// With very many queues, sample less often rather than take more of a core.
			wait = min(max(sampleInterval, 100*time.Since(now)), 15*sampleInterval)
		}
	}
}

// pass is one round of sampling.
type pass struct {
	*sampler
	now     time.Time
	seconds float64
	busy    map[subject]control.Rates
	vhosts  map[string]*control.Sample
}

func (s *sampler) sample(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tick++
	oldest := &s.times[s.tick%rateSamples]
	p := pass{s, now, now.Sub(*oldest).Seconds(), map[subject]control.Rates{}, map[string]*control.Sample{}}
	*oldest = now

	var whole control.Sample
	vhosts := namesOf(s.broker.VHosts())
	for _, name := range vhosts {
		p.vhosts[name] = new(control.Sample)
	}
	for q := range s.broker.Queues(vhosts...) {
		counts := countsOf(q.Counts)
		rates := p.measure(subject{control.KindQueue, q.VHost, q.Name}, q.ID, counts, reading{q.Totals.Published, q.Totals.Delivered, q.Totals.Acknowledged, 0})
		add(p.vhosts[q.VHost], counts, control.Rates{Delivered: rates.Delivered, Acked: rates.Acked})
	}
	for x := range s.broker.Exchanges(vhosts...) {
		counts := control.Counts{Delayed: x.Delayed}
		rates := p.measure(subject{control.KindExchange, x.VHost, x.Name}, 0, counts, reading{published: x.In, delivered: x.Out})
		add(p.vhosts[x.VHost], counts, control.Rates{Published: rates.Published})
	}
	for name, sum := range p.vhosts {
		if add(&whole, sum.Counts, control.Rates{}); sum.Rates != (control.Rates{}) {
			p.busy[subject{control.KindVirtualHost, "", name}] = sum.Rates
		}
	}
	totals := s.broker.Totals()
	p.measure(subject{}, 0, whole.Counts, reading{totals.Received, totals.Delivered, totals.Acknowledged, totals.Unroutable})
	p.finish()
}

func countsOf(c queue.Counts) control.Counts {
	return control.Counts{Ready: c.Ready, Unacked: c.Unacked, Delayed: c.Delayed, Consumers: c.Consumers}
}

func add(sum *control.Sample, counts control.Counts, rates control.Rates) {
	sum.Ready += counts.Ready
	sum.Unacked += counts.Unacked
	sum.Delayed += counts.Delayed
	sum.Consumers += counts.Consumers
	sum.Published += rates.Published
	sum.Delivered += rates.Delivered
	sum.Acked += rates.Acked
}

func (p *pass) measure(of subject, id uint64, counts control.Counts, now reading) (rates control.Rates) {
	if now != (reading{}) {
		m := p.meters[of]
		if m == nil || m.id != id || now.published < m.past[m.tick%rateSamples].published {
			m = &meter{id: id} // a new object, perhaps under an old name
			p.meters[of] = m
		}
		then := &m.past[p.tick%rateSamples]
		rate := func(now, then int64) float64 { return float64(max(now-then, 0)) / p.seconds }
		rates = control.Rates{
			Published: rate(now.published, then.published), Delivered: rate(now.delivered, then.delivered),
			Acked: rate(now.acked, then.acked), Unroutable: rate(now.unroutable, then.unroutable),
		}
		*then, m.tick = now, p.tick
	}
	h := p.histories[of]
	if rates != (control.Rates{}) {
		if p.busy[of] = rates; h == nil && len(p.histories) < maxUnaskedHistories {
			h = new(history)
			p.histories[of] = h
		}
		if h != nil {
			h.used = p.now
		}
	}
	if h != nil {
		h.record(p.now, control.Sample{Counts: counts, Rates: rates})
	}
	return rates
}

func (p *pass) finish() {
	for of, m := range p.meters {
		if m.tick != p.tick {
			delete(p.meters, of)
		}
	}
	for of, h := range p.histories {
		if of != (subject{}) && p.now.Sub(h.used) > historySpan {
			delete(p.histories, of)
		} else if h.login != nil {
			var sum control.Sample
			for name, vhost := range p.vhosts {
				if h.login.CanAccess(name) {
					add(&sum, vhost.Counts, vhost.Rates)
				}
			}
			h.record(p.now, sum)
		}
	}
	p.rates.Store(&p.busy)
}
