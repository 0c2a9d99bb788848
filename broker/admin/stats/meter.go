package stats

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
)

// Measure is one of the numbers that are sampled.
type Measure int

// The measures. In and Out are messages for queues and exchanges, bytes for a
// connection, and objects created and removed for the subjects of churn.
const (
	In Measure = iota
	Out
	// OutNoAck, Fetched and FetchedNoAck are the parts of Out that did not go to a consumer that acknowledges.
	OutNoAck
	Fetched
	FetchedNoAck
	Redelivered
	Acked
	Unroutable
	// These are for the judgement of a queue, and as in diagnosis.Trend.
	Requeued
	Overflowed
	Expired
	Rejected
	// The rest are depths, which can fall.
	Ready
	Unacked
	Held
	// Lag is that of the named consumer which is furthest behind in a stream.
	Lag
	measures
)

// Values are a subject's running totals and depths.
type Values [measures]int64

// ValuesOf gives a queue's figures, or the sum of several queues'.
func ValuesOf(t queue.Totals, c control.Counts) Values {
	died := func(reason queue.Reason) int64 { return t.DeadLettered[reason] + t.Discarded[reason] }
	return Values{
		In: t.Published, Out: t.Delivered, OutNoAck: t.DeliveredNoAck, Fetched: t.Fetched, FetchedNoAck: t.FetchedNoAck,
		Redelivered: t.Redelivered, Acked: t.Acknowledged,
		Requeued: t.Requeued, Overflowed: t.Dropped + t.Refusals, Expired: died(queue.Expired), Rejected: died(queue.Rejected) + died(queue.DeliveryLimit),
		Ready: c.Ready, Unacked: c.Unacked, Held: c.Ready + c.Unacked + c.Delayed + c.Damaged,
	}
}

// Rate is how much each of a subject's Values changes in a second.
type Rate [measures]float64

// Add adds another subject's rate.
func (r *Rate) Add(other Rate) {
	for i := range r {
		r[i] += other[i]
	}
}

// Messages gives the rates that control calls show.
func (r Rate) Messages() control.Rates {
	return control.Rates{Published: r[In], Delivered: r[Out], Acked: r[Acked], Unroutable: r[Unroutable]}
}

// meter turns a subject's values into rates.
type meter struct {
	// id tells an object from an earlier one of the same name.
	id    uint64
	round int
	last  Values
	// past holds the values of the last rounds. It is nil while they all equal last, so an idle queue costs little.
	past *[rateSamples]Values
}

// update takes the values of a round, and returns the rate since rateSamples rounds before.
func (m *meter) update(round int, seconds float64, now Values) (rate Rate) {
	if m.past == nil && now != m.last {
		m.past = &[rateSamples]Values{m.last, m.last, m.last}
	}
	m.round, m.last = round, now
	if m.past == nil {
		return rate
	}
	then := &m.past[round%rateSamples]
	for i := range rate {
		rate[i] = float64(now[i]-then[i]) / seconds
	}
	*then = now
	if *m.past == [rateSamples]Values{now, now, now} {
		m.past = nil
	}
	return rate
}
