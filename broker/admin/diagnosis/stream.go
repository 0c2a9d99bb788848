package diagnosis

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
)

// streamRules take the place of rules for a stream. What it retains is no backlog, so only its named consumers can fall behind.
var streamRules = []rule{
	{
		verdict(control.Dropping, control.Expiry, control.Warning),
		func(f Facts) bool { return f.overtaken() != nil },
		func(f Facts) string {
			p := f.overtaken()
			return fmt.Sprintf("Retention has removed %s that the consumer %q had not acknowledged.", count(f.Stream.FirstOffset-p.Offset, "message"), p.Name)
		},
	}, {
		verdict(control.Stuck, control.StuckConsumer, control.Bad),
		func(f Facts) bool { return f.halted() && f.Stream.Last().Lag > f.Stuck.Unacked },
		Facts.stuckText,
	}, {
		verdict(control.Stuck, control.StuckConsumer, control.Warning),
		func(f Facts) bool { return f.Stuck.Longest > 0 },
		Facts.stuckText,
	}, {
		verdict(control.Stuck, control.NoConsumer, control.Warning),
		func(f Facts) bool { return f.unattended() != nil },
		func(f Facts) string {
			p := f.unattended()
			return fmt.Sprintf("The consumer %q is not running, and has %s to read.", p.Name, count(p.Lag, "message"))
		},
	}, {
		verdict(control.Growing, control.SlowConsumers, control.Warning),
		Facts.fallsBehind,
		func(f Facts) string { return f.lagText() + " It falls behind by " + rate(f.Growth) + "." },
	}, {
		verdict(control.Stuck, control.Damage, control.Warning),
		func(f Facts) bool { return f.Counts.Damaged > 0 },
		func(f Facts) string {
			return "Its consumers pass over " + count(f.Counts.Damaged, "message") + " that the disk cannot give back."
		},
	}, {
		verdict(control.Empty, "", control.Fine),
		func(f Facts) bool { return f.Counts.Held() == 0 },
		func(Facts) string { return "It holds no message." },
	}, {
		verdict(control.KeepingUp, "", control.Fine),
		func(Facts) bool { return true },
		func(f Facts) string {
			text := "It retains " + count(f.Counts.Ready, "message") + ", for any consumer to read."
			if f.lags() {
				text += " " + f.lagText()
			}
			return text
		},
	},
}

// lags reports whether a named consumer is behind by more than what arrives in a second.
func (f Facts) lags() bool { return float64(f.Stream.Last().Lag) > f.Arrived }

// fallsBehind leaves out a lag that grows faster than messages arrive, which is that of a consumer that has just started far back.
func (f Facts) fallsBehind() bool {
	return f.lags() && f.Growth > f.noise() && f.Growth <= f.Arrived+f.noise()
}

func (f Facts) lagText() string {
	last := f.Stream.Last()
	return fmt.Sprintf("The consumer %q has %s to read.", last.Name, count(last.Lag, "message"))
}

// overtaken is a position that retention has passed, or nil.
func (f Facts) overtaken() *control.Position {
	return f.findPosition(func(p *control.Position) bool { return p.Offset < f.Stream.FirstOffset })
}

// unattended is a position with messages ahead of it and no consumer, or nil.
func (f Facts) unattended() *control.Position {
	return f.findPosition(func(p *control.Position) bool { return p.Lag > 0 && p.Consumers == 0 })
}

func (f Facts) findPosition(matches func(*control.Position) bool) *control.Position {
	for i := range f.Stream.Positions {
		if p := &f.Stream.Positions[i]; matches(p) {
			return p
		}
	}
	return nil
}
