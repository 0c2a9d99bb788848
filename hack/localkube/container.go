package localkube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/warren-mq/warren/internal/chans"
)

// A container is one run of a pod's process.
type container struct {
	cmd       *exec.Cmd
	addresses map[int32]string // where each container port really listens
	exited    chan struct{}
}

// anyInterface matches an argument that listens on all of a container's addresses, such as --amqp-listen=:5672.
var anyInterface = regexp.MustCompile(`^([^=]*=)?(?:0\.0\.0\.0|\[::\])?:(\d+)$`)

// startContainer runs the local program with the container's arguments, its paths and ports made local.
func (p *pod) startContainer(ctx context.Context) (*container, error) {
	mounts, err := p.mountVolumes(ctx)
	if err != nil {
		return nil, err
	}
	env, err := p.environment(ctx)
	if err != nil {
		return nil, err
	}
	program, err := p.cluster.programOf(p.spec())
	if err != nil {
		return nil, err
	}
	c := &container{addresses: map[int32]string{}, exited: make(chan struct{})}
	var args []string
	for _, arg := range slices.Concat(p.spec().Command[min(1, len(p.spec().Command)):], p.spec().Args) {
		arg = mounts.localize(env.expand(arg))
		if match := anyInterface.FindStringSubmatch(arg); match != nil {
			port := intstr.Parse(match[2]).IntVal
			if c.addresses[port], err = listenAddress(p.ip, port); err != nil {
				return nil, err
			}
			arg = match[1] + c.addresses[port]
		}
		args = append(args, arg)
	}

	log, err := os.OpenFile(p.cluster.logFile(p.object.Namespace, p.object.Name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c.cmd = exec.Command(program, args...)
	c.cmd.Stdout, c.cmd.Stderr = log, log
	c.cmd.Env = []string{"HOSTNAME=" + p.object.Name, "LOCALKUBE_DNS=" + p.dns.String()}
	for name, value := range env {
		c.cmd.Env = append(c.cmd.Env, name+"="+mounts.localize(value))
	}
	// The process ends when this pipe closes, so it cannot outlive a test that is killed.
	if _, err := c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait()
		close(c.exited)
	}()
	return c, nil
}

func (c *container) hasExited() bool { return chans.Closed(c.exited) }

// address returns where a port of the container, given by name or number, listens.
func (c *container) address(spec *corev1.Container, port intstr.IntOrString) (string, bool) {
	for _, declared := range spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			port.IntVal = declared.ContainerPort
		}
	}
	address, ok := c.addresses[port.IntVal]
	return address, ok
}

var probeClient = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{}}

// probe runs the container's HTTP readiness probe; a container without one is ready.
func (c *container) probe(ctx context.Context, spec *corev1.Container) bool {
	if spec.ReadinessProbe == nil || spec.ReadinessProbe.HTTPGet == nil {
		return true
	}
	get := spec.ReadinessProbe.HTTPGet
	address, ok := c.address(spec, get.Port)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/%s", address, strings.TrimPrefix(get.Path, "/")), nil)
	if !ok || err != nil {
		return false
	}
	reply, err := probeClient.Do(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode < http.StatusBadRequest
}
