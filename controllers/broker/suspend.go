package broker

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/controllers/status"
)

// suspend stops every pod. The group stays as it is on the volumes, and each of them gets its pod back afterwards.
func (r *reconciler) suspend(ctx context.Context, s *state, serviceErr error) (status.Ready, error) {
	b := s.broker
	r.pool.Drop(client.ObjectKeyFromObject(b))
	template := s.template
	if s.set != nil && s.lastGood != nil {
		template = *s.lastGood
	}
	err := r.applyPods(ctx, s, template, 0)

	s.describeStopped("Suspended")
	if running := find(s.slots[:], func(slot *slot) bool { return slot.pod != nil }); running != nil && err == nil {
		err = waiting("Suspending", "pod %s is stopping", running.name)
	}
	return status.Ready{Reason: "Suspended", Message: "the pods are stopped and the volumes kept, until spec.suspended is false"}, cmp.Or(serviceErr, err)
}

// describeStopped fills in the status of a Broker whose pods are meant not to run.
func (s *state) describeStopped(reason string) {
	s.describeMembers()
	setAvailable(s.broker, false, "", reason)
	st := &s.broker.Status
	st.Leader, st.Members, st.Rollout, st.Alarms = "", nil, nil, nil
}
