// Package diagnosis judges a queue: whether it grows, drains, is stuck, retries or drops, and why.
// The console, the plugin, a Queue's status and the metrics all show this one judgement. It is pure.
package diagnosis

import (
	"cmp"
	"math"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Trend is what has happened to a queue over the last few seconds, in messages a second.
type Trend struct {
	// Growth is the change in depth, which counts every message that the queue holds. For a stream it is the change in the greatest lag.
	Growth float64
	// Finished messages were acknowledged, or delivered with no need for that.
	Arrived, Finished, Requeued float64
	// Overflowed ones were pushed out or refused by a length limit. Rejected includes those past the delivery limit.
	Overflowed, Expired, Rejected float64
}

// Facts are all that a judgement rests on.
type Facts struct {
	*core.QueueStatus
	Trend
}

// Judge gives the verdict alone, which costs no allocation.
func (f Facts) Judge() control.Verdict { return f.rule().Verdict }

// Explain gives the verdict with its figures and its words.
func (f Facts) Explain() control.Diagnosis {
	r := f.rule()
	d := control.Diagnosis{Verdict: r.Verdict, Summary: r.explain(f), Growth: math.Round(f.Growth*100)/100 + 0}
	if r.State == control.Draining {
		d.EmptyIn = f.emptyIn()
	}
	if f.Blocked != nil && r.Cause != control.OverQuota {
		d.Summary += " Its publishers are blocked, since the broker is " + f.Blocked.String() + "."
	}
	return d
}

func (f Facts) rule() *rule {
	candidates := rules
	if f.Stream != nil {
		candidates = streamRules
	}
	for i := range candidates {
		if candidates[i].applies(f) {
			return &candidates[i]
		}
	}
	return &keepingUp
}

// Urgency orders queues for a person's attention: by severity, then by growth, then by depth.
func (f Facts) Urgency() float64 {
	// The logarithms of both stay under 64.
	return float64(f.Judge().Severity)*1e6 + math.Round(10*math.Log2(1+max(f.Growth, 0)))*1e3 + math.Log2(1+float64(f.Counts.Held()))
}

// noise is the change in depth that says nothing: a message or two, or a small part of what passes through.
func (f Facts) noise() float64 { return max(0.4, f.Arrived/100) }

// backlogged reports whether the queue holds more than its consumers finish in a second.
func (f Facts) backlogged() bool { return float64(f.Counts.Held()) > f.Finished }

func (f Facts) grows() bool   { return f.Growth > f.noise() && f.backlogged() }
func (f Facts) shrinks() bool { return f.Growth < 0 && (f.Arrived == 0 || -f.Growth > f.noise()) }

// unserved reports whether messages wait, and nobody takes any.
func (f Facts) unserved() bool {
	return f.Counts.Ready > 0 && f.Counts.Consumers == 0 && f.Counts.Unacked == 0 && f.Finished+f.Requeued+f.Rejected == 0
}

// halted reports whether all who could take messages are stuck.
func (f Facts) halted() bool { return f.Stuck.Longest > 0 && f.Finished+f.Requeued+f.Rejected == 0 }

// retrying is the number of messages that wait for another attempt.
func (f Facts) retrying() int64 {
	if !f.DelaysRetries {
		return 0 // Its delayed ones are dead letters on their way.
	}
	return f.Counts.Delayed - f.Counts.Waiting
}

func (f Facts) emptyIn() int64 {
	if f.Growth >= 0 {
		return 0
	}
	return cmp.Or(int64(math.Ceil(float64(f.Counts.Held())/-f.Growth)), 1)
}
