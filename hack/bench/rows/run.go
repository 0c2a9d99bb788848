package rows

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
	// Repeats is how many readings it takes.
	Repeats int
}

// Broker is the name that the step's results go under.
func (s Step) Broker() string {
	if s.Kind == nil {
		return target.Machine
	}
	return s.Kind.Name()
}

// Plan orders the work so that a broker is started as seldom as possible. Warren and its first release take their
// readings in turn, since a shared machine drifts by more than they differ. The others follow, one at a time.
func Plan(rows []Row, kinds []target.Kind, options Options) []Step {
	releases := slices.DeleteFunc(slices.Clone(kinds), func(kind target.Kind) bool { return !isRelease(kind) })
	others := slices.DeleteFunc(append([]target.Kind{nil}, kinds...), isRelease)
	var steps []Step
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && shareBroker(rows[n-1], rows[n]) {
			n++
		}
		for _, row := range rows[:n] {
			for range options.repeatsOf(row) {
				for _, kind := range releases {
					steps = append(steps, Step{row, kind, 1})
				}
			}
		}
		for _, kind := range others {
			for _, row := range rows[:n] {
				steps = append(steps, Step{row, kind, options.repeatsOf(row)})
			}
		}
		rows = rows[n:]
	}
	return slices.DeleteFunc(steps, func(step Step) bool { return !step.possible() })
}

func isRelease(kind target.Kind) bool {
	_, ok := kind.(target.WarrenServer)
	return ok
}

func (o Options) repeatsOf(row Row) int {
	if row.Long {
		return o.LongRepeats
	}
	return o.Repeats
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
	// running is one broker, or both releases.
	running []*running
	// entries has all that has been read of each figure on each broker.
	entries map[[2]string]results.Entry
}

// running is a broker, and the last step that it took.
type running struct {
	*target.Broker
	last Step
}

// Run returns an entry for each of the row's figures, with the readings of earlier steps. A failure is noted in them, and returned.
func (r *Runner) Run(ctx context.Context, step Step) ([]results.Entry, error) {
	trial := &Trial{Options: r.Options, row: step.Row, readings: map[string][]results.Reading{}}
	times := 1
	trial.Repeats = step.Repeats
	if step.Row.Long {
		times, trial.Repeats = step.Repeats, 1
	}
	var err error
	for ; times > 0 && err == nil; times-- {
		err = r.run(ctx, step, trial)
	}
	entries := r.record(step, trial, err)
	if err != nil {
		if trial.node != nil && trial.node.Daemon != nil && !trial.node.Running() {
			err = errors.Join(err, errors.New("the broker has ended:\n"+trial.node.Tail()))
		}
		return entries, errors.Join(err, r.Close())
	}
	return entries, nil
}

func (r *Runner) record(step Step, trial *Trial, err error) (entries []results.Entry) {
	if r.entries == nil {
		r.entries = map[[2]string]results.Entry{}
	}
	for _, figure := range step.Row.Figures {
		key := [2]string{figure.Name, step.Broker()}
		entry := r.entries[key]
		entry.Figure, entry.Broker = figure.Name, step.Broker()
		entry.Readings = slices.Concat(entry.Readings, trial.readings[figure.Name])
		if err != nil {
			entry.Error = err.Error()
		}
		r.entries[key], entries = entry, append(entries, entry)
	}
	return entries
}

func (r *Runner) run(ctx context.Context, step Step, trial *Trial) (err error) {
	ctx, cancel := context.WithTimeout(ctx, rowTimeout+4*time.Duration(r.Repeats)*r.Duration)
	defer cancel()
	trial.broker, err = r.brokerFor(ctx, step)
	if err == nil && trial.broker != nil {
		trial.node, err = trial.broker.Leader(ctx)
	}
	if err != nil {
		return err
	}
	run := step.Row.Run
	if _, nats := step.Kind.(target.NATSServer); nats {
		run = step.Row.RunOnNATS
	}
	return cmp.Or(run(ctx, trial), context.Cause(ctx))
}

// brokerFor starts a step's broker unless it is running, and stops any that the next steps cannot use.
func (r *Runner) brokerFor(ctx context.Context, step Step) (*target.Broker, error) {
	err := r.stop(func(last Step) bool {
		related := last.Broker() == step.Broker() || isRelease(last.Kind) && isRelease(step.Kind)
		return !related || !shareBroker(last.Row, step.Row)
	})
	if err != nil || step.Kind == nil {
		return nil, err
	}
	for _, b := range r.running {
		if b.last.Broker() == step.Broker() {
			b.last = step
			return b.Broker, nil
		}
	}
	broker, err := step.Kind.Start(ctx, step.Row.Setup)
	if err == nil {
		r.running = append(r.running, &running{broker, step})
	}
	return broker, err
}

func (r *Runner) stop(unwanted func(last Step) bool) (err error) {
	r.running = slices.DeleteFunc(r.running, func(b *running) bool {
		if !unwanted(b.last) {
			return false
		}
		err = errors.Join(err, b.Close())
		return true
	})
	return err
}

// Close stops the brokers that are running.
func (r *Runner) Close() error { return r.stop(func(Step) bool { return true }) }
