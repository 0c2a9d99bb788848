package localkube

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A real kubelet is slower at all three.
const (
	probePeriod   = 100 * time.Millisecond
	refreshPeriod = 500 * time.Millisecond
	restartDelay  = 500 * time.Millisecond
)

// A pod keeps the first container of one Pod object running until that object is deleted.
type pod struct {
	cluster   *Cluster
	object    *corev1.Pod
	ip, dir   string
	dns       net.Addr
	container atomic.Pointer[container] // nil between runs

	status                         corev1.ContainerStatus
	refreshAt, startAt, readyUntil time.Time
}

func (p *pod) run(ctx context.Context) error {
	dns, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer dns.Close()
	go p.cluster.serveDNS(ctx, dns, p.object.Namespace)
	p.dns = dns.LocalAddr()
	p.status = corev1.ContainerStatus{Name: p.spec().Name, Image: p.spec().Image}

	for p.observe(ctx) && p.object.DeletionTimestamp == nil {
		p.step(ctx)
		report(ctx, p.writeStatus(ctx))
		pause(ctx, probePeriod)
	}
	p.terminate(ctx)
	return errors.Join(os.RemoveAll(p.dir), p.release(ctx))
}

func (p *pod) spec() *corev1.Container { return &p.object.Spec.Containers[0] }

// observe reads the Pod object again, and reports whether it is still there.
func (p *pod) observe(ctx context.Context) bool {
	var latest corev1.Pod
	if ctx.Err() != nil || p.cluster.cache.Get(ctx, client.ObjectKeyFromObject(p.object), &latest) != nil || latest.UID != p.object.UID {
		return false
	}
	p.object = &latest
	return true
}

func (p *pod) step(ctx context.Context) {
	running := p.container.Load()
	switch {
	case p.status.State.Terminated != nil:
	case running == nil:
		if time.Now().After(p.startAt) {
			p.start(ctx)
		}
	case running.hasExited() && p.object.Spec.RestartPolicy == corev1.RestartPolicyNever:
		p.container.Store(nil)
		p.status.Ready = false
		p.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: int32(running.cmd.ProcessState.ExitCode()), Message: p.terminationMessage(), FinishedAt: metav1.Now().Rfc3339Copy(),
		}}
	case running.hasExited():
		p.container.Store(nil)
		p.status.RestartCount++
		p.status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			Reason: "Error", ExitCode: int32(running.cmd.ProcessState.ExitCode()), Message: p.terminationMessage(),
		}
		p.wait("CrashLoopBackOff", running.cmd.ProcessState.String())
	default:
		if running.probe(ctx, p.spec()) {
			p.status.Ready, p.readyUntil = true, time.Now().Add(tolerance(p.spec().ReadinessProbe))
		} else if time.Now().After(p.readyUntil) {
			p.status.Ready = false
		}
		if time.Now().After(p.refreshAt) {
			p.refreshAt = time.Now().Add(refreshPeriod)
			_, err := p.mountVolumes(ctx)
			report(ctx, err)
		}
	}
}

// terminationFile stands for /dev/termination-log.
func (p *pod) terminationFile() string { return filepath.Join(p.dir, ".termination-log") }

// terminationMessage is what the process wrote to its file, or else the end of the log, if the container asks for that.
func (p *pod) terminationMessage() string {
	const most = 2048
	if written, _ := os.ReadFile(p.terminationFile()); len(written) > 0 {
		return string(written)
	}
	log, err := os.ReadFile(p.cluster.logFile(p.object.Namespace, p.object.Name))
	if err != nil || p.spec().TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		return ""
	}
	return string(log[max(0, len(log)-most):])
}

// tolerance is how long a real kubelet lets a probe fail before the pod stops being ready.
func tolerance(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	return time.Duration(probe.PeriodSeconds*probe.FailureThreshold) * time.Second
}

func (p *pod) start(ctx context.Context) {
	if unpullable := p.cluster.options.Unpullable; unpullable != nil && unpullable(p.spec().Image) {
		p.wait("ErrImagePull", "cannot pull "+p.spec().Image)
		return
	}
	running, err := p.startContainer(ctx)
	if err != nil {
		p.wait("ContainerCreating", err.Error())
		return
	}
	p.container.Store(running)
	p.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}}
}

func (p *pod) wait(reason, message string) {
	p.startAt = time.Now().Add(restartDelay)
	p.status.Ready = false
	p.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// terminate stops the process: gently for as long as the deleted Pod's grace period lasts, else at once.
func (p *pod) terminate(ctx context.Context) {
	running := p.container.Load()
	if running == nil {
		return
	}
	_ = running.cmd.Process.Signal(syscall.SIGTERM)
	for p.observe(ctx) && time.Now().Before(p.object.DeletionTimestamp.Time) && !running.hasExited() {
		pause(ctx, 20*time.Millisecond)
	}
	_ = running.cmd.Process.Kill()
	<-running.exited
	p.container.Store(nil)
}

// release tells the API server that the pod has stopped, which completes its deletion.
func (p *pod) release(ctx context.Context) error {
	p.status.Ready = false
	// A Job's pod that is cut short must not seem to have succeeded.
	if p.object.Spec.RestartPolicy != corev1.RestartPolicyNever {
		p.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
		report(ctx, p.writeStatus(ctx))
	}
	return p.cluster.api.Delete(ctx, p.object, client.GracePeriodSeconds(0), client.Preconditions{UID: &p.object.UID})
}

func (p *pod) writeStatus(ctx context.Context) error {
	status := p.object.Status.DeepCopy()
	status.PodIP, status.PodIPs = p.ip, []corev1.PodIP{{IP: p.ip}}
	status.ContainerStatuses = []corev1.ContainerStatus{p.status}
	if p.status.State.Running != nil {
		status.Phase = corev1.PodRunning
	}
	if ended := p.status.State.Terminated; ended != nil && p.object.Spec.RestartPolicy == corev1.RestartPolicyNever {
		status.Phase = corev1.PodSucceeded
		if ended.ExitCode != 0 {
			status.Phase = corev1.PodFailed
		}
	}
	if len(status.Conditions) == 0 || isReady(p.object) != p.status.Ready {
		ready := corev1.ConditionFalse
		if p.status.Ready {
			ready = corev1.ConditionTrue
		}
		status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: p.object.CreationTimestamp},
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
		}
	}
	if equality.Semantic.DeepEqual(*status, p.object.Status) {
		return nil
	}
	p.object.Status = *status
	return p.cluster.api.Status().Update(ctx, p.object)
}
