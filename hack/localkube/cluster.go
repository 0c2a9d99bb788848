// Package localkube runs enough of Kubernetes for Warren with no root and no containers.
//
// The API server and etcd are real. The rest is stood in for: the StatefulSet, Deployment and Job controllers, volume
// claims, the garbage collector, cluster DNS, and a kubelet that runs each pod as a local process.
// There is no scheduler, no namespace controller and no resource limit; test/e2e has the real ones.
package localkube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/warren-mq/warren/hack/toolbox"
)

// Options adjusts a Cluster. The zero value runs pods with cmd/warren, built from the checkout.
type Options struct {
	// APIOnly starts the API server and its CRDs, and none of the stand-ins.
	APIOnly bool
	// NoCRDs leaves Warren's CRDs out, for tests of the installers.
	NoCRDs bool
	// Program is run for every container in place of cmd/warren.
	Program string
	// FirstRelease reports the images that hold the first release's broker.
	FirstRelease func(image string) bool
	// Unpullable reports the images whose pods wait in ErrImagePull. By default all images run.
	Unpullable func(image string) bool
}

// A Cluster is a running local Kubernetes.
type Cluster struct {
	// Config and the file Kubeconfig both log in as an administrator.
	Config     *rest.Config
	Kubeconfig string

	options Options
	dir     string
	kubectl string
	env     *envtest.Environment
	api     client.Client // reads and writes the API server itself
	cache   cache.Cache
	cancel  context.CancelFunc
	running sync.WaitGroup
	// programs return the paths of those besides the broker, by name. Each is built when it is first needed.
	programs map[string]func() (string, error)

	mu   sync.Mutex
	pods map[client.ObjectKey]*pod
	ips  map[client.ObjectKey]string
}

// Start returns once the API server serves Warren's CRDs. The caller must call Stop.
func Start(options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "localkube-")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cluster{options: options, dir: dir, cancel: cancel, pods: map[client.ObjectKey]*pod{}, ips: map[client.ObjectKey]string{}}
	c.programs = map[string]func() (string, error){FirstRelease: sync.OnceValues(c.buildFirstRelease)}
	for _, name := range []string{"warren-shovel", "warren-backup"} {
		c.programs[name] = sync.OnceValues(func() (string, error) { return c.build(toolbox.Root(), name, name) })
	}

	var starting errgroup.Group
	starting.Go(c.startAPIServer)
	if !options.APIOnly && options.Program == "" {
		starting.Go(c.buildBroker)
	}
	err = starting.Wait()
	if err == nil && !options.APIOnly {
		err = c.startStandIns(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop kills every pod, stops the API server and deletes the cluster's files.
func (c *Cluster) Stop() error {
	c.cancel()
	c.running.Wait()
	var err error
	if c.env != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// Kubectl prepares a real kubectl command against the cluster.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.kubectl, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.dir, "kubectl-cache"))
	return cmd
}

func (c *Cluster) startAPIServer() (err error) {
	server, etcd := &envtest.APIServer{}, &envtest.Etcd{}
	if c.kubectl, err = toolbox.Find("kubectl"); err != nil {
		return err
	}
	if server.Path, err = c.tethered("kube-apiserver"); err != nil {
		return err
	}
	if etcd.Path, err = c.tethered("etcd"); err != nil {
		return err
	}
	server.Configure().
		// Left to choose its own address, the API server fails on a machine with no default route.
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("shutdown-watch-termination-grace-period", "1s")
	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: server, Etcd: etcd, KubectlPath: c.kubectl},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
	}
	if !c.options.NoCRDs {
		c.env.CRDDirectoryPaths = []string{toolbox.Root("config", "crd", "bases")}
	}
	if c.Config, err = c.env.Start(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

// tethered returns a path that runs a server for no longer than this process lives.
func (c *Cluster) tethered(name string) (string, error) {
	program, err := toolbox.Find(name)
	if err != nil {
		return "", err
	}
	link := filepath.Join(c.dir, name)
	return link, errors.Join(os.Symlink(toolbox.Root("hack", "localkube", "tether"), link), os.Symlink(program, link+".real"))
}

func (c *Cluster) startStandIns(ctx context.Context) (err error) {
	config := rest.CopyConfig(c.Config)
	config.UserAgent, config.WarningHandler = "localkube", rest.NoWarnings{}
	if c.api, err = client.New(config, client.Options{}); err != nil {
		return err
	}
	if c.cache, err = cache.New(config, cache.Options{DefaultTransform: cache.TransformStripManagedFields()}); err != nil {
		return err
	}
	c.running.Go(func() { report(ctx, c.cache.Start(ctx)) })
	c.cache.WaitForCacheSync(ctx)
	if err := c.api.Create(ctx, defaultStorageClass()); err != nil {
		return err
	}
	c.repeat(ctx, 50*time.Millisecond, c.syncStatefulSets, c.syncDeployments, c.syncJobs, c.syncClaims, c.syncPods)
	c.repeat(ctx, 200*time.Millisecond, c.collectGarbage)
	return nil
}

// repeat runs the steps over and over. They read from the cache, so a pass with nothing to do costs no request.
func (c *Cluster) repeat(ctx context.Context, period time.Duration, steps ...func(context.Context) error) {
	c.running.Go(func() {
		for pause(ctx, period) {
			for _, step := range steps {
				report(ctx, step(ctx))
			}
		}
	})
}

// report logs an error, unless it only says that the cache was behind or that the cluster is stopping.
func report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		slog.Warn("localkube", "error", err)
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
