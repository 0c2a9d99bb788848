// Command operator times the operator on a real API server, beside a plain
// client that creates as many Queues and patches each twice: the least that an
// operator with a finalizer and a status must have done.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	small      = flag.Int("small", 1000, "number of Queues to compare with the plain client")
	large      = flag.Int("large", 10_000, "number of resources at which to measure scaling and memory, or 0")
	rounds     = flag.Int("rounds", 3, "runs of the comparison, of which the median is shown")
	kubeconfig = flag.String("serve", "", "be the operator under test, with this kubeconfig")
	everywhere = flag.Bool("all-namespaces", false, "with -serve, serve them all")
)

func main() {
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	run := measure
	if *kubeconfig != "" {
		run = serve
	}
	err := run(ctx)
	cancel()
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context) error {
	fmt.Println("| Measure | Result | Goal |\n|---|---|---|")
	var plain, operated []time.Duration
	for round := range *rounds {
		err := withRig(ctx, func(r *rig) error {
			took, err := r.plainClient(ctx, *small)
			if err != nil {
				return err
			}
			plain = append(plain, took)
			if err := r.startOperator(ctx); err != nil {
				return err
			}
			if round == 0 {
				if err := measureLatency(ctx, r); err != nil {
					return err
				}
			}
			took, err = r.untilReady(ctx, "main", "bulk", *small)
			operated = append(operated, took)
			return err
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("| A plain client creates %d Queues and patches each twice | %.2f s | |\n", *small, median(plain).Seconds())
	fmt.Printf("| %d new Queues are all Ready | %.2f s, %.2f times that | 1.5 times |\n", *small, median(operated).Seconds(), ratio(median(operated), median(plain)))
	if *large == 0 {
		return nil
	}
	if err := withRig(ctx, func(r *rig) error { return measureScale(ctx, r, median(operated)) }); err != nil {
		return err
	}
	return withRig(ctx, func(r *rig) error { return measureTenants(ctx, r, median(operated)) })
}

func measureLatency(ctx context.Context, r *rig) error {
	oneByOne := func(title, prefix string) error {
		var took []time.Duration
		for i := range 30 {
			one, err := r.untilReady(ctx, "main", fmt.Sprint(prefix, i), 1)
			if err != nil {
				return err
			}
			took = append(took, one)
		}
		fmt.Printf("| %s | median %d ms, slowest %d ms | 100 ms |\n", title, median(took).Milliseconds(), slices.Max(took).Milliseconds())
		return nil
	}
	if err := oneByOne("One new Queue is Ready", "alone"); err != nil {
		return err
	}

	const stuck = 200
	if err := errors.Join(r.startBroker(ctx, "frozen"), r.cluster.Signal(namespace, "frozen-0", syscall.SIGSTOP), r.create(ctx, "frozen", "stuck", stuck, nil)); err != nil {
		return err
	}
	err := oneByOne(fmt.Sprintf("The same, while %d wait for a frozen broker", stuck), "beside")
	return errors.Join(err, r.awaitReady(ctx, "stuck", stuck, func() error { return r.cluster.Signal(namespace, "frozen-0", syscall.SIGCONT) }))
}

func measureScale(ctx context.Context, r *rig, smallTook time.Duration) error {
	if err := r.startOperator(ctx); err != nil {
		return err
	}
	took, err := r.untilReady(ctx, "main", "bulk", *large)
	if err != nil {
		return err
	}
	fmt.Printf("| %d new Queues are all Ready | %.1f s, %.1f times as long as %d | 12 times |\n", *large, took.Seconds(), ratio(took, smallTook), *small)
	if err := r.printCost("meanwhile"); err != nil {
		return err
	}

	writes, err := r.writesDuring(ctx, func() error {
		r.operator.Kill()
		if err := r.operator.Start(); err != nil {
			return err
		}
		return r.awaitIdle(ctx)
	})
	if err != nil {
		return err
	}
	fmt.Printf("| Writes to those Queues from a restart of the operator until it is idle | %d | 0 |\n", writes)
	return r.printCost("for that restart")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
