package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/warren-mq/warren/api/v1alpha1"
)

const (
	// tunnelStartTimeout allows for a node that has to pull the image, or be started first.
	tunnelStartTimeout = 3 * time.Minute
	tunnelPoll         = 250 * time.Millisecond
	// requestTimeout bounds the requests that no command waits on.
	requestTimeout = 10 * time.Second
)

// ErrNeedsPod is the answer to a tenant under StartsNoPod.
var ErrNeedsPod = errors.New("reaching the broker would take a tunnel pod")

// tunnelPod is a running pod of tunnelJob's, which all of a Cluster's tunnels share.
type tunnelPod struct {
	pod *corev1.Pod
	// trust checks the broker's certificate, since nobody vouches for the way from the pod to the Service.
	trust *tls.Config
	// end deletes its Job.
	end func()
}

// Close deletes the tunnel pod, if one was started.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endTunnelPod()
}

func (c *Cluster) endTunnelPod() {
	if c.tunnelPod != nil {
		c.tunnelPod.end()
		c.tunnelPod = nil
	}
}

// tunnelFromOwnNamespace leads to a Broker's Service. It starts a pod, unless the last one still runs.
func (c *Cluster) tunnelFromOwnNamespace(ctx context.Context, broker *v1alpha1.Broker, protocol string) (*Tunnel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tunnelPod != nil {
		pod, err := c.core.Pods(c.Namespace).Get(ctx, c.tunnelPod.pod.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err != nil || pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning {
			c.endTunnelPod()
		}
	}
	if c.tunnelPod == nil {
		started, err := c.startTunnelPod(ctx, broker)
		if err != nil {
			return nil, err
		}
		c.tunnelPod = started
	}
	return c.forward(ctx, c.tunnelPod.pod, protocol, c.tunnelPod.trust)
}

func (c *Cluster) startTunnelPod(ctx context.Context, broker *v1alpha1.Broker) (*tunnelPod, error) {
	if c.StartsNoPod {
		return nil, ErrNeedsPod
	}
	login, err := c.Login(ctx, broker)
	if err != nil {
		return nil, err
	}
	users, err := c.managingUsers(ctx, broker)
	if err != nil {
		return nil, err
	}
	// If the login is not a User's, any User's Secret tells how the Broker is reached.
	user := users[max(0, slices.IndexFunc(users, func(user *v1alpha1.User) bool { return user.SecretName() == login.Secret }))]
	secret, err := c.core.Secrets(c.Namespace).Get(ctx, user.SecretName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	image := cmp.Or(c.TunnelImage, user.Status.TunnelImage)
	if image == "" {
		return nil, fmt.Errorf("the User %s names no image for a tunnel pod: have the operator upgraded, or name this release's image with --tunnel-image", user.Name)
	}
	trust := &tls.Config{ServerName: broker.ServiceHost(), MinVersion: tls.VersionTLS12}
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(secret.Data[v1alpha1.KeyCA]) {
		trust.RootCAs = roots
	}

	job, err := c.createJob(ctx, tunnelJob(broker, image, secret.Data[v1alpha1.KeyTLS] != nil))
	if err != nil {
		return nil, fmt.Errorf("starting a tunnel pod in namespace %s: %w", c.Namespace, err)
	}
	end := c.keepJob(job)
	pod, err := c.awaitTunnelPod(ctx, job)
	if err != nil {
		end()
		return nil, fmt.Errorf("the tunnel pod in namespace %s: %w", c.Namespace, err)
	}
	return &tunnelPod{pod: pod, trust: trust, end: end}, nil
}

// createJob tries the pod first, because a Job whose pod is refused says so only in its events.
func (c *Cluster) createJob(ctx context.Context, job *batchv1.Job) (*batchv1.Job, error) {
	trial := &corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: job.Spec.Template.Spec}
	if _, err := c.core.Pods(c.Namespace).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return nil, err
	}
	// An interrupt must not lose the name of a Job that was created all the same.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return c.batch.Jobs(c.Namespace).Create(ctx, job, metav1.CreateOptions{})
}

// keepJob puts a Job's deadline off until end is called, which deletes it. No request is needed for the
// Job to go, so none that fails is reported.
func (c *Cluster) keepJob(job *batchv1.Job) (end func()) {
	jobs := c.batch.Jobs(c.Namespace)
	// Without its monotonic reading, the clock also counts the time for which a laptop slept.
	created := time.Now().Round(0)
	renewing, stop := context.WithCancel(context.Background())
	go wait.UntilWithContext(renewing, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		patch := fmt.Appendf(nil, `{"spec": {"activeDeadlineSeconds": %.0f}}`, (time.Since(created) + tunnelLease).Seconds())
		_, _ = jobs.Patch(ctx, job.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}, tunnelLease/4)
	return func() {
		stop()
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = jobs.Delete(ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
}

// awaitTunnelPod returns a Job's pod once it has reached the Broker.
func (c *Cluster) awaitTunnelPod(ctx context.Context, job *batchv1.Job) (pod *corev1.Pod, err error) {
	ctx, cancel := context.WithTimeout(ctx, tunnelStartTimeout)
	defer cancel()
	obstacle := "it has not been created"
	err = wait.PollUntilContextCancel(ctx, tunnelPoll, false, func(ctx context.Context) (bool, error) {
		pods, err := c.core.Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
		if err != nil || len(pods.Items) == 0 {
			return false, err
		}
		pod = &pods.Items[0]
		var lasting bool
		obstacle, lasting = obstacleOf(pod)
		if lasting {
			return false, fmt.Errorf("%s; --tunnel-image names another image", obstacle)
		}
		return pod.Status.Phase != corev1.PodPending, nil
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("it did not start in %v: %s", tunnelStartTimeout, obstacle)
	}
	if err != nil {
		return nil, err
	}
	return pod, c.awaitGreeting(ctx, pod)
}

// obstacleOf says what a pod that is pending waits for, and whether waiting longer is of no use.
func obstacleOf(pod *corev1.Pod) (obstacle string, lasting bool) {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason + ": " + waiting.Message, strings.Contains(waiting.Reason, "Image")
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" {
			return condition.Message, false
		}
	}
	return "it is pending", false
}

// awaitGreeting reads the first line that `warren tunnel` prints. A probe could not reach its ports.
func (c *Cluster) awaitGreeting(ctx context.Context, pod *corev1.Pod) error {
	log, err := c.core.Pods(c.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: tunnelName, Follow: true}).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	line, err := bufio.NewReader(log).ReadString('\n')
	switch line = strings.TrimSpace(line); line {
	case "ready":
		return nil
	case "":
		return fmt.Errorf("it stopped: %s", cmp.Or(pod.Status.Message, fmt.Sprint(err)))
	default:
		return fmt.Errorf("it cannot reach the Broker, which may be down or behind a NetworkPolicy: %s", strings.TrimPrefix(line, "warren: "))
	}
}
