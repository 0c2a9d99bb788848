package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren-mq/warren/hack/bench/report"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/rows"
	"github.com/warren-mq/warren/hack/bench/target"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/firstrelease"
)

var known = []string{target.Warren, target.First, target.RabbitMQ, target.NATS, target.NATSUnsynced}

type runFlags struct {
	rows.Options
	brokers, except []string
	warren          target.WarrenServer
	out             string
}

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "bench [GROUP|ROW]...",
		Short: "Measure Warren beside its first release, RabbitMQ and NATS",
		Example: `  bench rates latency --duration 2s
  bench 'synced*' --brokers warren --repeats 1 --profile profile,mutex
  bench rates --brokers staging=amqp://user:password@host/vhost`,
		Args: cobra.ArbitraryArgs, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: f.run,
	}
	flags := command.Flags()
	flags.StringSliceVar(&f.brokers, "brokers", known, "what to measure: these, or NAME=amqp://… for one that is running")
	flags.StringSliceVar(&f.except, "except", nil, "groups and rows to leave out")
	flags.DurationVar(&f.Duration, "duration", 4*time.Second, "how long each rate is measured for")
	flags.IntVar(&f.Repeats, "repeats", 3, "readings of each rate and latency")
	flags.IntVar(&f.LongRepeats, "long-repeats", 1, "readings of each row that restarts a broker or makes a set number of things")
	flags.IntVar(&f.Shrink, "shrink", 1, "divide those numbers by this, for a quick check whose results are not saved")
	flags.StringVar(&f.out, "out", toolbox.Root("bin", "bench.json"), "the `file` to merge the results into")
	flags.StringSliceVar(&f.Profiles, "profile", nil, "take these `kinds` of profile of Warren: profile (CPU), allocs, mutex, trace; results are not saved")
	flags.StringVar(&f.ProfileDir, "profile-dir", toolbox.Root("bin", "profiles"), "the `folder` for them")
	flags.StringVar(&f.warren.Program, "warren", "", "a warren `program` to use instead of building one")
	flags.StringArrayVar(&f.warren.Args, "warren-arg", nil, "an extra `argument` for warren serve")
	flags.StringVar(&f.JavaClassPath, "java-classpath", "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar",
		"where RabbitMQ's Java client is")
	return command
}

func (f *runFlags) run(cmd *cobra.Command, patterns []string) error {
	if f.Duration <= 0 || min(f.Repeats, f.LongRepeats, f.Shrink) < 1 {
		return errors.New("--duration, --repeats, --long-repeats and --shrink must be positive")
	}
	selected, err := rows.Select(patterns, f.except)
	if err != nil {
		return err
	}
	saved, err := results.Load(f.out)
	if err != nil {
		return err
	}
	kinds, err := f.kinds()
	if err != nil {
		return err
	}
	steps := rows.Plan(selected, kinds, f.Options)
	if len(steps) == 0 {
		return errors.New("none of these rows can run on these brokers")
	}
	run, err := describeRun(cmd.Flags(), patterns)
	if err != nil {
		return err
	}
	measured := &results.File{}
	err = f.measure(cmd.Context(), steps, cmd.ErrOrStderr(), func(entries []results.Entry) error {
		for i := range entries {
			entries[i].Run = run.Started
		}
		measured.Merge(&results.File{Runs: []results.Run{run}, Entries: entries})
		if f.Shrink > 1 || len(f.Profiles) > 0 {
			return nil
		}
		saved.Merge(measured)
		return saved.Save(f.out)
	})
	fmt.Fprint(cmd.OutOrStdout(), "\n", report.Tables(measured))
	return err
}

// measure takes every step, even after one has failed, and hands over each one's results at once.
func (f *runFlags) measure(ctx context.Context, steps []rows.Step, progress io.Writer, keep func([]results.Entry) error) (err error) {
	runner := &rows.Runner{Options: f.Options}
	defer func() { err = errors.Join(err, runner.Close()) }()
	var failed []string
	began := time.Now()
	for index, step := range steps {
		fmt.Fprintf(progress, "%3d/%d %4.0fs  %-8s %-17s", index+1, len(steps), time.Since(began).Seconds(), step.Broker(), step.Row.Name)
		entries, err := runner.Run(ctx, step)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Fprintln(progress, " FAILED:", err)
			failed = append(failed, step.Row.Name+" on "+step.Broker())
		} else if len(entries) == 1 {
			fmt.Fprintln(progress, "", report.Summary(entries[0], step.Row.Figures[0].Unit))
		} else {
			fmt.Fprintln(progress)
			for i, entry := range entries {
				fmt.Fprintf(progress, "%40s  %s\n", entry.Figure, report.Summary(entry, step.Row.Figures[i].Unit))
			}
		}
		if err := keep(entries); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return errors.New("failed: " + strings.Join(failed, ", "))
	}
	return nil
}

func (f *runFlags) kinds() ([]target.Kind, error) {
	var kinds []target.Kind
	for _, broker := range f.brokers {
		switch name, url, remote := strings.Cut(broker, "="); {
		case remote && !slices.Contains(known, name) && name != target.Machine:
			kinds = append(kinds, target.Address{Label: name, URL: url})
		case broker == target.RabbitMQ:
			kinds = append(kinds, target.RabbitMQServer{})
		case broker == target.NATS, broker == target.NATSUnsynced:
			kinds = append(kinds, target.NATSServer{Synced: broker == target.NATS})
		case broker == target.First:
			program, err := firstrelease.Build("warren")
			if err != nil {
				return nil, err
			}
			kinds = append(kinds, target.WarrenServer{Program: program, First: true})
		case broker == target.Warren:
			if err := f.prepareWarren(); err != nil {
				return nil, err
			}
			kinds = append(kinds, f.warren)
		default:
			return nil, fmt.Errorf("--brokers takes %s, or NAME=amqp://… with any other name", strings.Join(known, ", "))
		}
	}
	return kinds, nil
}

func (f *runFlags) prepareWarren() (err error) {
	f.warren.Profiled = len(f.Profiles) > 0
	if f.warren.Profiled {
		err = os.MkdirAll(f.ProfileDir, 0o755)
	}
	if err == nil && f.warren.Program == "" {
		f.warren.Program, err = toolbox.Build(toolbox.Root("bin"), "warren", "-pgo", toolbox.Root("cmd", "warren", "cpu.pgo"))
	}
	return err
}

// describeRun names the flags that affect the figures, and none that holds a path or a password.
func describeRun(flags *pflag.FlagSet, patterns []string) (results.Run, error) {
	words := append([]string{"go run ./hack/bench"}, patterns...)
	for _, name := range []string{"except", "duration", "repeats", "long-repeats", "shrink", "warren-arg"} {
		if flag := flags.Lookup(name); flag.Changed {
			words = append(words, "--"+name+"="+strings.Trim(flag.Value.String(), "[]"))
		}
	}
	run := results.Run{Started: time.Now().UTC().Truncate(time.Second), Command: strings.Join(words, " "), Commit: "unknown"}
	if commit, err := exec.Command("git", "describe", "--always", "--dirty").Output(); err == nil {
		run.Commit = strings.TrimSpace(string(commit))
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return run, err
	}
	cpus, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	if err := errors.Join(cpuErr, memoryErr); err != nil {
		return run, err
	}
	run.Machine = fmt.Sprintf("%d cores of %s with %.0f GiB, %s", runtime.NumCPU(), cpus[0].ModelName, float64(*memory.MemTotalBytes)/(1<<30), runtime.Version())
	return run, nil
}
