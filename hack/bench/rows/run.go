package rows

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// rowTimeout is for a row that hangs, beyond its measuring time.
const rowTimeout = 15 * time.Minute

// Step is a row on a broker. Kind is nil for a row that measures the machine.
type Step struct {
	Row  Row
	Kind target.Kind
}

// Broker is the name that the step's results go under.
func (s Step) Broker() string {
	if s.Kind == nil {
		return target.Machine
	}
	return s.Kind.Name()
}

// Plan orders the work so that one broker runs at a time, is started as seldom as
// possible, and is measured soon after the one that it is compared with.
func Plan(rows []Row, kinds []target.Kind) []Step {
	var steps []Step
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && shareBroker(rows[n-1], rows[n]) {
			n++
		}
		for _, kind := range append([]target.Kind{nil}, kinds...) {
			for _, row := range rows[:n] {
				if step := (Step{row, kind}); step.possible() {
					steps = append(steps, step)
				}
			}
		}
		rows = rows[n:]
	}
	return steps
}

func shareBroker(before, after Row) bool {
	return before.Setup == after.Setup && !before.Spoils && !after.Fresh
}

func (s Step) possible() bool {
	switch kind := s.Kind.(type) {
	case nil:
		return s.Row.Only == target.Machine
	case target.WarrenServer:
		return s.Row.Only != target.Machine && (!kind.First || !s.Row.New)
	case target.NATSServer:
		return s.Row.RunOnNATS != nil
	case target.Address:
		return s.Row.Only == "" && !s.Row.Local && s.Row.Setup == target.Setup{}
	default:
		return s.Row.Only == ""
	}
}

// Runner takes steps in turn. Close must follow.
type Runner struct {
	Options
	last   Step
	broker *target.Broker
}

// Run returns an entry for each of the row's figures. A failure is noted in them, and returned.
func (r *Runner) Run(ctx context.Context, step Step) ([]results.Entry, error) {
	trial := &Trial{Options: r.Options, row: step.Row, readings: map[string][]results.Reading{}}
	times := 1
	if step.Row.Long {
		times, trial.Repeats = r.LongRepeats, 1
	}
	var err error
	for ; times > 0 && err == nil; times-- {
		err = r.run(ctx, step, trial)
	}
	var entries []results.Entry
	for _, figure := range step.Row.Figures {
		entry := results.Entry{Figure: figure.Name, Broker: step.Broker(), Readings: trial.readings[figure.Name]}
		if err != nil {
			entry.Error = err.Error()
		}
		entries = append(entries, entry)
	}
	if err != nil {
		if trial.node != nil && trial.node.Daemon != nil && !trial.node.Running() {
			err = errors.Join(err, errors.New("the broker has ended:\n"+trial.node.Tail()))
		}
		return entries, errors.Join(err, r.Close())
	}
	return entries, nil
}

func (r *Runner) run(ctx context.Context, step Step, trial *Trial) (err error) {
	ctx, cancel := context.WithTimeout(ctx, rowTimeout+4*time.Duration(r.Repeats)*r.Duration)
	defer cancel()
	if r.last.Broker() != step.Broker() || !shareBroker(r.last.Row, step.Row) {
		if err := r.Close(); err != nil {
			return err
		}
	}
	r.last = step
	if step.Kind != nil {
		if r.broker == nil {
			if r.broker, err = step.Kind.Start(ctx, step.Row.Setup); err != nil {
				return err
			}
		}
		trial.broker = r.broker
		if trial.node, err = r.broker.Leader(ctx); err != nil {
			return err
		}
	}
	run := step.Row.Run
	if _, nats := step.Kind.(target.NATSServer); nats {
		run = step.Row.RunOnNATS
	}
	return cmp.Or(run(ctx, trial), context.Cause(ctx))
}

// Close stops the broker that is running.
func (r *Runner) Close() error {
	if r.broker == nil {
		return nil
	}
	defer func() { r.broker = nil }()
	return r.broker.Close()
}
