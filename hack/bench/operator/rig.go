package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/test/daemon"
)

const namespace = "default"

// rig is a fresh cluster, and the operator in a process of its own so that its memory can be read.
type rig struct {
	cluster  *localkube.Cluster
	api      client.WithWatch
	operator daemon.Daemon
}

func withRig(ctx context.Context, use func(*rig) error) (err error) {
	r := &rig{}
	if r.cluster, err = localkube.Start(localkube.Options{}); err != nil {
		return err
	}
	defer func() {
		r.operator.Kill()
		err = errors.Join(err, ctx.Err(), r.cluster.Stop())
	}()
	if r.api, err = newClient(r.cluster.Config); err != nil {
		return err
	}
	return use(r)
}

func newClient(config *rest.Config) (client.WithWatch, error) {
	scheme, err := controllers.NewScheme()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// startOperator returns when it has a Broker named main running.
func (r *rig) startOperator(ctx context.Context, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	r.operator.Args = append([]string{self, "-serve", r.cluster.Kubeconfig}, flags...)
	r.operator.Env = []string{"GOGC=40"} // as in config/manager/manager.yaml
	r.operator.Log = filepath.Join(filepath.Dir(r.cluster.Kubeconfig), "operator.log")
	if err := r.operator.Start(); err != nil {
		return err
	}
	return r.startBroker(ctx, "main")
}

func (r *rig) startBroker(ctx context.Context, name string) error {
	broker := &v1alpha1.Broker{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := r.api.Create(ctx, broker); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := r.api.Get(ctx, client.ObjectKeyFromObject(broker), broker)
		return meta.IsStatusConditionTrue(broker.Status.Conditions, v1alpha1.ConditionReady), err
	})
}

// cost is the operator's processor time so far, and its peak resident memory in bytes.
func (r *rig) cost() (seconds float64, memory uint64, err error) {
	process, err := procfs.NewProc(r.operator.PID())
	if err != nil {
		return 0, 0, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return stat.CPUTime(), status.VmHWM, errors.Join(statErr, statusErr)
}

func (r *rig) printCost(when string) error {
	seconds, memory, err := r.cost()
	if err == nil {
		fmt.Printf("| The operator's peak resident memory %s | %d MiB, and %.1f s of a core | 150 MiB |\n", when, memory>>20, seconds)
	}
	return err
}

// awaitIdle waits for five seconds in which the operator uses under 2% of a core.
func (r *rig) awaitIdle(ctx context.Context) error {
	var before float64
	return wait.PollUntilContextCancel(ctx, 5*time.Second, false, func(context.Context) (bool, error) {
		now, _, err := r.cost()
		used := now - before
		before = now
		return used < 0.1, err
	})
}

// serve is the operator. It is outside the cluster's DNS, so it takes any name of a Broker for its first pod.
func serve(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	api, err := newClient(config)
	if err != nil {
		return err
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		if net.ParseIP(host) == nil {
			name, _, _ := strings.Cut(host, ".")
			var pod corev1.Pod
			if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: strings.TrimSuffix(name, "-0") + "-0"}, &pod); err != nil {
				return nil, err
			}
			host = pod.Status.PodIP
			if host == "" {
				return nil, errors.New("the pod has no address yet")
			}
		}
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
	}
	options := controllers.Options{Image: "warren:bench", Dial: dial}
	if !*everywhere {
		options.Namespaces = []string{namespace}
	}
	mgr, err := controllers.NewManager(config, options)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
