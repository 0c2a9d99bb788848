package localkube

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// syncPods gives each new pod a runner. A pod of the same name as an old one waits until that has ended.
func (c *Cluster) syncPods(ctx context.Context) error {
	var pods corev1.PodList
	if err := c.cache.List(ctx, &pods); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, object := range pods.Items {
		key := client.ObjectKeyFromObject(&object)
		if c.pods[key] != nil || object.Spec.NodeName == "" || isReleased(&object) {
			continue
		}
		if c.ips[key] == "" {
			c.ips[key] = newPodIP()
		}
		p := &pod{cluster: c, object: &object, ip: c.ips[key], dir: filepath.Join(c.dir, "pods", string(object.UID))}
		c.pods[key] = p
		c.running.Go(func() {
			report(ctx, os.MkdirAll(p.dir, 0o700))
			report(ctx, p.run(ctx))
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.pods, key)
		})
	}
	return nil
}

// isReleased reports whether nothing but a finalizer keeps a deleted pod.
func isReleased(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

// Signal sends a signal to a pod's process: SIGKILL to crash it (it is restarted), SIGSTOP to freeze it.
func (c *Cluster) Signal(namespace, name string, signal os.Signal) error {
	if p := c.pod(client.ObjectKey{Namespace: namespace, Name: name}); p != nil {
		if running := p.container.Load(); running != nil {
			return running.cmd.Process.Signal(signal)
		}
	}
	return fmt.Errorf("pod %s/%s is not running", namespace, name)
}

// Logs returns all that the pods of a namespace have printed, deleted pods included.
func (c *Cluster) Logs(namespace string) string {
	files, _ := filepath.Glob(c.logFile(namespace, "*"))
	var all []byte
	for _, file := range files {
		text, _ := os.ReadFile(file)
		all = fmt.Appendf(all, "--- %s\n%s", filepath.Base(file), text)
	}
	return string(all)
}

func (c *Cluster) logFile(namespace, pod string) string {
	return filepath.Join(c.dir, namespace+"_"+pod+".log")
}

func (c *Cluster) pod(key client.ObjectKey) *pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[key]
}
