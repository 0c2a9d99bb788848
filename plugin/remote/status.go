package remote

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/manifest"
)

// Status is how a broker is, and what is backing up.
type Status struct {
	Broker string `json:"broker"`
	// Resource is the Broker's status in Kubernetes.
	Resource *v1alpha1.BrokerStatus `json:"resource,omitempty"`
	NotReady []NotReady             `json:"notReady,omitempty"`

	// Overview is nil if the broker cannot be asked, and Unreachable then says why.
	Overview    *control.Overview `json:"overview,omitempty"`
	Unreachable string            `json:"unreachable,omitempty"`
	// Queues are the deepest.
	Queues []Queue `json:"queues,omitempty"`
	// Troubled are the queues, however shallow, that hold waiting dead letters or damaged messages.
	Troubled []Queue `json:"troubled,omitempty"`
	// TroubledExchanges are the delayed exchanges that hold due messages with nowhere to go, or damaged ones.
	TroubledExchanges []Exchange `json:"troubledExchanges,omitempty"`
	// Diagnoses say why queues are not draining, the worst first.
	Diagnoses control.Diagnoses `json:"diagnoses,omitzero"`
	// Unroutable are the exchanges that have had messages which reached no queue.
	Unroutable []Exchange `json:"unroutable,omitempty"`
	// Limits and Policies are shown to a login with the monitoring tag.
	Limits   []Limit  `json:"limits,omitempty"`
	Policies []Policy `json:"policies,omitempty"`
}

// NotReady is a resource of the broker that has not been applied.
type NotReady struct {
	Resource string `json:"resource"`
	Reason   string `json:"reason"`
	Message  string `json:"message,omitempty"`
}

// Queue is a queue and its virtual host.
type Queue struct {
	VHost string `json:"vhost"`
	control.TopologyQueue
}

// Exchange is an exchange and its virtual host.
type Exchange struct {
	VHost string `json:"vhost"`
	control.TopologyExchange
}

// Healthy says that the broker is ready and takes messages, that all its resources are applied, and that no message is stuck.
func (s *Status) Healthy() bool {
	ready := s.Resource == nil || meta.IsStatusConditionTrue(s.Resource.Conditions, v1alpha1.ConditionReady)
	return ready && len(s.NotReady) == 0 && len(s.Troubled)+len(s.TroubledExchanges) == 0 &&
		s.Unreachable == "" && (s.Overview == nil || len(s.Overview.Alarms)+len(s.Overview.Blocked) == 0)
}

// Status describes the broker with the deepest queues in its Scope.
func (s *Session) Status(ctx context.Context, vhost string, deepest int) (*Status, error) {
	overview, err := client.Do(ctx, s.Client, control.GetOverview, control.None{})
	if err != nil {
		return nil, err
	}
	topologies, err := s.Topologies(ctx, s.Scope(vhost))
	if err != nil {
		return nil, err
	}
	if scope := s.Scope(vhost); scope != "" {
		overview.Blocked = slices.DeleteFunc(overview.Blocked, func(blocked control.Blocked) bool { return blocked.VHost != scope })
	}
	status := &Status{Broker: s.Name, Overview: &overview}
	var queues []Queue
	for _, topology := range topologies {
		for _, exchange := range topology.Exchanges {
			if exchange.Unroutable > 0 {
				status.Unroutable = append(status.Unroutable, Exchange{topology.VHost, exchange})
			}
			if exchange.Waiting > 0 || exchange.Damaged > 0 {
				status.TroubledExchanges = append(status.TroubledExchanges, Exchange{topology.VHost, exchange})
			}
		}
		for _, queue := range topology.Queues {
			queues = append(queues, Queue{topology.VHost, queue})
			if queue.Waiting > 0 || queue.Damaged > 0 {
				status.Troubled = append(status.Troubled, Queue{topology.VHost, queue})
			}
		}
	}
	slices.SortStableFunc(queues, func(a, b Queue) int {
		return cmp.Compare(b.Ready+b.Unacked+b.Delayed, a.Ready+a.Unacked+a.Delayed)
	})
	status.Queues = queues[:max(0, min(len(queues), deepest))]
	if err := s.addDiagnoses(ctx, status, s.Scope(vhost)); err != nil {
		return nil, err
	}
	return status, s.addLimitsAndPolicies(ctx, status, s.Scope(vhost))
}

// Status adds what Kubernetes knows to what the broker says, and is of use when the broker is down too.
func (c *Cluster) Status(ctx context.Context, broker *v1alpha1.Broker, vhost string, deepest int) (*Status, error) {
	status := &Status{Broker: broker.Namespace + "/" + broker.Name}
	if !broker.IsExternal() {
		session, err := c.Connect(ctx, broker)
		if err != nil {
			status.Unreachable = err.Error()
		} else {
			defer session.Close()
			if status, err = session.Status(ctx, vhost, deepest); err != nil {
				return nil, err
			}
		}
	}
	if broker.UID != "" {
		status.Resource = &broker.Status
	}
	documents, err := c.Resources(ctx, false)
	if err != nil {
		return nil, err
	}
	for _, d := range documents {
		var resource struct {
			Spec struct {
				BrokerRef v1alpha1.BrokerRef `json:"brokerRef"`
			} `json:"spec"`
			Status v1alpha1.Status `json:"status"`
		}
		if err := manifest.Convert(d.Object, &resource); err != nil {
			return nil, err
		}
		if resource.Spec.BrokerRef.From(d.GetNamespace()).String() != status.Broker {
			continue
		}
		ready := meta.FindStatusCondition(resource.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || resource.Status.ObservedGeneration != d.GetGeneration() {
			ready = &metav1.Condition{Reason: "Pending", Message: "the operator has not handled it yet"}
		}
		if ready.Status != metav1.ConditionTrue {
			status.NotReady = append(status.NotReady, NotReady{d.GetKind() + "/" + d.GetName(), ready.Reason, ready.Message})
		}
	}
	return status, nil
}
