package diagnosis

import (
	"github.com/warren-mq/warren/broker/control"
)

// rule is one verdict, when it applies, and how it is put to a person.
type rule struct {
	control.Verdict
	applies func(Facts) bool
	explain func(Facts) string
}

func verdict(state control.State, cause control.Cause, severity control.Severity) control.Verdict {
	return control.Verdict{State: state, Cause: cause, Severity: severity}
}

// rules are in order of precedence: what loses messages, what stops them, and then what slows them.
var rules = []rule{
	{
		verdict(control.Dropping, control.LengthLimit, control.Bad),
		func(f Facts) bool { return f.Overflowed > 0 && f.Counts.Waiting == 0 },
		Facts.overflowText,
	}, {
		verdict(control.Dropping, control.Expiry, control.Warning),
		func(f Facts) bool { return f.Expired > 0 && f.DeadLetter == nil && !f.halted() },
		Facts.expiryText,
	}, {
		verdict(control.Stuck, control.OverQuota, control.Bad),
		func(f Facts) bool { return f.Counts.Waiting > 0 && f.WaitsForStorage },
		Facts.waitingText,
	}, {
		verdict(control.Stuck, control.DeadLetterTarget, control.Bad),
		func(f Facts) bool { return f.Counts.Waiting > 0 },
		Facts.waitingText,
	}, {
		verdict(control.Stuck, control.OverQuota, control.Bad),
		func(f Facts) bool { return f.halted() && f.Blocked != nil },
		Facts.blockedText,
	}, {
		verdict(control.Stuck, control.StuckConsumer, control.Bad),
		func(f Facts) bool { return f.halted() && (f.Counts.Ready > 0 || f.grows()) },
		Facts.stuckText,
	}, {
		verdict(control.Retrying, control.Retries, control.Bad),
		func(f Facts) bool { return f.Requeued > 0 && f.Finished == 0 },
		Facts.retryText,
	}, {
		verdict(control.Dropping, control.Rejections, control.Warning),
		func(f Facts) bool { return f.Rejected > 0 && (f.DeadLetter == nil || f.Rejected > f.Finished) },
		Facts.rejectionText,
	}, {
		verdict(control.Growing, control.StuckConsumer, control.Bad),
		func(f Facts) bool { return f.Stuck.Longest > 0 && f.grows() },
		func(f Facts) string { return f.growthText() + " " + f.stuckText() },
	}, {
		verdict(control.Stuck, control.StuckConsumer, control.Warning),
		func(f Facts) bool { return f.Stuck.Longest > 0 },
		Facts.stuckText,
	}, {
		verdict(control.Stuck, control.StuckGroup, control.Warning),
		func(f Facts) bool { return f.Stuck.Groups.Count > 0 && !f.unserved() },
		Facts.stuckGroupText,
	}, {
		verdict(control.Retrying, control.Retries, control.Warning),
		func(f Facts) bool {
			return f.Requeued > f.Finished || f.retrying() > f.Counts.Ready+f.Counts.Unacked && f.Finished == 0
		},
		Facts.retryText,
	}, {
		// This is how applications delay a message, so it is no fault, unless the queue has had consumers.
		verdict(control.Draining, control.Expiry, control.Fine),
		func(f Facts) bool {
			neverConsumed := f.Totals.Delivered == f.Totals.Fetched+f.Totals.FetchedNoAck
			return f.unserved() && neverConsumed && f.DeadLetter != nil && (f.HasTTL || f.Expired > 0)
		},
		Facts.delayText,
	}, {
		verdict(control.Growing, control.NoConsumer, control.Bad),
		func(f Facts) bool { return f.unserved() && f.grows() },
		func(f Facts) string { return "It has no consumer, and grows by " + rate(f.Growth) + "." },
	}, {
		verdict(control.Stuck, control.NoConsumer, control.Warning),
		Facts.unserved,
		func(f Facts) string { return "It has no consumer for its " + count(f.Counts.Ready, "message") + "." },
	}, {
		verdict(control.Growing, control.SlowConsumers, control.Warning),
		Facts.grows,
		Facts.growthText,
	}, {
		verdict(control.Stuck, control.Damage, control.Warning),
		func(f Facts) bool { return f.Counts.Damaged > 0 },
		func(f Facts) string {
			return "It has set aside " + count(f.Counts.Damaged, "message") + " that the disk cannot give back."
		},
	}, {
		verdict(control.Empty, "", control.Fine),
		func(f Facts) bool { return f.Counts.Held() == 0 && f.Arrived+f.Finished == 0 },
		func(Facts) string { return "It holds no message." },
	}, {
		verdict(control.Draining, "", control.Fine),
		func(f Facts) bool { return f.backlogged() && (f.shrinks() || f.Arrived == 0) },
		Facts.drainText,
	},
}

// keepingUp is what is left when no rule applies.
var keepingUp = rule{Verdict: verdict(control.KeepingUp, "", control.Fine), explain: Facts.steadyText}
