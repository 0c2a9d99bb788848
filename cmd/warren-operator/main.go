// Command warren-operator runs Brokers on Kubernetes and applies their topology.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no system roots, and external brokers need them.
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/internal/build"
)

func main() {
	if err := command().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var options controllers.Options
	var logLevel string
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	cmd := &cobra.Command{
		Use:          "warren-operator",
		Short:        "Run Warren brokers on Kubernetes and apply their topology",
		Version:      build.Version(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := setLogger(logLevel); err != nil {
				return err
			}
			return run(cmd.Context(), clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, nil), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "kubeconfig `file`, when not in a pod")
	flags.StringVar(&options.Image, "broker-image", "", "`image` of the Brokers that name none (default: the operator's own)")
	flags.StringSliceVar(&options.Namespaces, "namespaces", nil, "namespaces to serve (default: all)")
	flags.Float32Var(&options.QPS, "kube-api-qps", 0, "most requests per second for each kind (default: left to the API server)")
	flags.BoolVar(&options.Manager.LeaderElection, "leader-elect", false, "work only while holding the Lease warren-operator")
	flags.StringVar(&options.Manager.Metrics.BindAddress, "metrics-bind-address", ":8080", "`address` of /metrics, or 0 for none")
	flags.StringVar(&options.Manager.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "`address` of /healthz and /readyz, or 0 for none")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func setLogger(levelName string) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return fmt.Errorf("--log-level: %w", err)
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return nil
}

func run(ctx context.Context, kubeconfig clientcmd.ClientConfig, options controllers.Options) error {
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return err
	}
	if options.Image == "" {
		if options.Image, err = ownImage(ctx, config, namespace); err != nil {
			return fmt.Errorf("finding the operator's own image (or set --broker-image): %w", err)
		}
	}
	options.Manager.LeaderElectionID = "warren-operator"
	options.Manager.LeaderElectionNamespace = namespace
	options.Manager.LeaderElectionReleaseOnCancel = true

	mgr, err := controllers.NewManager(config, options)
	if err != nil {
		return err
	}
	synced := func(request *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(request.Context()) {
			return errors.New("the caches have not synced")
		}
		return nil
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", synced)); err != nil {
		return err
	}
	log.Log.Info("starting", "version", build.Version(), "brokerImage", options.Image, "namespaces", options.Namespaces)
	return mgr.Start(ctx)
}

// ownImage reads the pod rather than a second copy of the name, which tools that rewrite images would miss.
func ownImage(ctx context.Context, config *rest.Config, namespace string) (string, error) {
	name := os.Getenv("POD_NAME")
	if name == "" {
		return "", errors.New("POD_NAME is not set")
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return "", err
	}
	pod, err := core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(container corev1.Container) bool { return container.Name == "operator" })
	if i < 0 {
		return "", fmt.Errorf("pod %s has no container named operator", name)
	}
	return pod.Spec.Containers[i].Image, nil
}
