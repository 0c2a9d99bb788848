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
		verdict(control.Stuck, control.NoConsumer, control.Warning),
		func(f Facts) bool { return f.unattended() != nil },
		func(f Facts) string {
			p := f.unattended()
			return fmt.Sprintf("The consumer %q is not running, and has %s to read.", p.Name, count(p.Lag, "message"))
		},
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
			return "It retains " + count(f.Counts.Ready, "message") + ", for any consumer to read."
		},
	},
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
