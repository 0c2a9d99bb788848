package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

const (
	maxNodeAnswer = 4 << 10
	// reconnectPoll only backs up the event that ends a reconnection.
	reconnectPoll = 200 * time.Millisecond
)

// survey asks each pod about itself, and the leader about the group.
func (r *reconciler) survey(ctx context.Context, s *state) error {
	session, err := r.pool.Session(client.ObjectKeyFromObject(s.broker))
	if errors.Is(err, links.ErrConnecting) && s.broker.Available() {
		// A handover, or a restart of the operator: too early to say that anything changed.
		return status.Postponed(reconnectPoll)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, slot := range s.slots {
		if slot.pod != nil && slot.pod.Status.PodIP != "" && slot.container().State.Running != nil {
			asking.Go(func() { slot.node = r.askNode(ctx, slot) })
		}
	}
	var group control.Group
	if err == nil {
		group, err = links.Call(ctx, session, control.GetGroup, control.None{})
	}
	asking.Wait()

	switch {
	case err == nil:
		s.session, s.group = session, &group
	case session != nil && connectionEnded(err):
		return status.Postponed(reconnectPoll)
	default:
		s.linkErr = err
	}
	for i, member := range group.Members {
		// A member that lost its disk is briefly there twice, and the new one is the one that answers.
		if slot := find(s.slots[:], func(slot *slot) bool { return slot.address == member.Address }); slot != nil && (slot.member == nil || member.Reachable) {
			slot.member = &group.Members[i]
		}
	}
	return nil
}

// connectionEnded tells a call that was cut off, as by a handover, from one that was refused or ignored.
func connectionEnded(err error) bool {
	return !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, links.ErrBusy) && !errors.As(err, new(*control.Error))
}

// askNode returns nil unless that very member answers.
func (r *reconciler) askNode(ctx context.Context, slot *slot) *control.Node {
	answer, err := r.callNode(ctx, slot.pod, http.MethodGet, control.NodePath, nil)
	var node control.Node
	if err != nil || json.Unmarshal(answer, &node) != nil || node.Address != slot.address {
		return nil
	}
	return &node
}

func (r *reconciler) callNode(ctx context.Context, pod *corev1.Pod, method, path string, body io.Reader) ([]byte, error) {
	url := "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(v1alpha1.PortMetrics)) + path
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	response, err := r.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return io.ReadAll(io.LimitReader(response.Body, maxNodeAnswer))
}
