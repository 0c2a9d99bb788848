package stats

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

// CountsOf gives a queue's counts as control calls show them.
func CountsOf(c queue.Counts) control.Counts {
	return control.Counts{Ready: c.Ready, Unacked: c.Unacked, Delayed: c.Delayed, Waiting: c.Waiting, Damaged: c.Damaged, Consumers: c.Consumers}
}

func heldBy(x *core.ExchangeInfo) control.Counts {
	return control.Counts{Delayed: x.Delayed, Waiting: x.Waiting, Damaged: x.Damaged}
}

// Add adds counts and rates to a sum.
func Add(sum *control.Sample, counts control.Counts, rates control.Rates) {
	sum.Ready += counts.Ready
	sum.Unacked += counts.Unacked
	sum.Delayed += counts.Delayed
	sum.Waiting += counts.Waiting
	sum.Damaged += counts.Damaged
	sum.Consumers += counts.Consumers
	sum.Published += rates.Published
	sum.Delivered += rates.Delivered
	sum.Acked += rates.Acked
}

// VirtualHost is a virtual host with the sums of what is in it.
type VirtualHost struct {
	core.VHostInfo
	control.Sample
	// Totals are those of its present queues, but Published counts what its present exchanges received.
	Totals queue.Totals
	// Kept is the part of Ready that is in streams.
	Kept  int64
	Rate  Rate
	Usage budget.Usage
	// Alarms say why its publishers are blocked.
	Alarms []string
}

// Sum adds up a virtual host's queues and exchanges as they are now.
func (s *Sampler) Sum(info core.VHostInfo) VirtualHost {
	v := VirtualHost{VHostInfo: info}
	v.Rate = s.Rates().Of(VHost(info.Name))
	v.Rates = v.Rate.Messages()
	v.Usage, v.Alarms = Account(s.broker, info.Name)
	v.Queues = 0 // That count includes the broker's own queues, which are not listed.
	for q := range s.broker.QueueStatuses(info.Name) {
		Add(&v.Sample, CountsOf(q.Counts), control.Rates{})
		v.Queues++
		if q.Stream != nil {
			v.Kept += q.Counts.Ready
		}
		v.Totals.Add(s.QueueTotals(q))
	}
	v.Totals.Published = 0
	for x := range s.broker.Exchanges(info.Name) {
		Add(&v.Sample, heldBy(x), control.Rates{})
		v.Totals.Published += s.ExchangeSoFar(x).In
	}
	return v
}

// Account returns what a virtual host uses, and why its publishers are blocked.
func Account(broker *core.Broker, vhost string) (usage budget.Usage, alarms []string) {
	account := broker.Account(vhost)
	if account == nil {
		return usage, nil
	}
	if alarm := account.Alarm(); alarm != nil {
		alarms = alarm.Reasons
	}
	return account.Usage(), alarms
}
