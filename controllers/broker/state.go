package broker

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/links"
)

const maxMembers = 7

// state is what one reconcile sees of a Broker.
type state struct {
	broker *v1alpha1.Broker
	// image is the one that the spec asks for, or else the operator's.
	image string
	// template is the pod that the spec asks for, unless its image is too old for the data.
	template corev1.PodTemplateSpec
	// lastGood is the one that all members last ran in good health, or nil.
	lastGood *corev1.PodTemplateSpec
	// offered is the one of those two that this reconcile has given the StatefulSet.
	offered corev1.PodTemplateSpec
	// set is nil if there is no StatefulSet.
	set   *appsv1.StatefulSet
	slots [maxMembers]*slot

	// session and group are nil unless the leader answered, and linkErr then says why.
	session *links.Session
	group   *control.Group
	linkErr error

	// refusal is why the rollout's next pod must not be tried, or nil.
	refusal error
	// queued says that another Broker has the turn to follow the operator's upgrade.
	queued bool
}

// slot is all that is known of one ordinal. Each pointer is nil if there is no such thing.
type slot struct {
	ordinal int
	name    string
	address string
	pod     *corev1.Pod
	claim   *corev1.PersistentVolumeClaim
	// node is what the pod says of itself, and member what the leader says of it.
	node   *control.Node
	member *control.Member
}

func (r *reconciler) observe(ctx context.Context, b *v1alpha1.Broker) (*state, error) {
	s := &state{broker: b, image: cmp.Or(b.Spec.Image, r.image)}
	var err error
	if s.set, err = readChild[appsv1.StatefulSet](ctx, r, b.Name, client.ObjectKeyFromObject(b)); err != nil {
		return nil, err
	}
	s.lastGood = lastGoodTemplate(s.set)
	s.template = s.chooseTemplate()
	pods, err := listPods(ctx, r.client, b)
	if err != nil {
		return nil, err
	}
	// A claim that a person made, to restore a backup, is not in the cache until tendClaims has labelled it.
	claims, err := listClaims(ctx, r.client, b, client.MatchingLabels(children.Selector(b)))
	if err == nil && (s.set == nil || len(claims) < len(pods)) {
		claims, err = listClaims(ctx, r.live, b)
	}
	if err != nil {
		return nil, err
	}
	for i := range s.slots {
		name := b.PodName(i)
		s.slots[i] = &slot{ordinal: i, name: name, address: b.PeerAddress(name), pod: pods[name], claim: claims[i]}
	}
	return s, nil
}

func listPods(ctx context.Context, from client.Reader, b *v1alpha1.Broker) (map[string]*corev1.Pod, error) {
	var list corev1.PodList
	err := from.List(ctx, &list, client.InNamespace(b.Namespace), client.MatchingLabels(children.Selector(b)))
	pods := map[string]*corev1.Pod{}
	for i, pod := range list.Items {
		pods[pod.Name] = &list.Items[i]
	}
	return pods, err
}

// listClaims returns a Broker's claims by ordinal.
func listClaims(ctx context.Context, from client.Reader, b *v1alpha1.Broker, options ...client.ListOption) (map[int]*corev1.PersistentVolumeClaim, error) {
	var list corev1.PersistentVolumeClaimList
	err := from.List(ctx, &list, append(options, client.InNamespace(b.Namespace))...)
	claims := map[int]*corev1.PersistentVolumeClaim{}
	for ordinal := range maxMembers {
		name := b.ClaimName(ordinal)
		if i := slices.IndexFunc(list.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name }); i >= 0 {
			claims[ordinal] = &list.Items[i]
		}
	}
	return claims, err
}

// active are the slots that should have a pod.
func (s *state) active() []*slot { return s.slots[:s.size()] }

// find returns the last of slots that passes the test, or nil.
func find(slots []*slot, test func(*slot) bool) *slot {
	for _, slot := range slices.Backward(slots) {
		if test(slot) {
			return slot
		}
	}
	return nil
}

// leader is nil while there is none.
func (s *state) leader() *slot {
	if s.group != nil {
		return find(s.slots[:], (*slot).leads)
	}
	return find(s.slots[:], func(slot *slot) bool {
		return slot.node != nil && slot.node.Leader != "" && slot.node.Leader == slot.node.Address
	})
}

func (s *state) revision() string { return revisionOf(s.template.ObjectMeta) }

// outdated says that the slot has a pod, and of another template.
func (s *state) outdated(slot *slot) bool {
	return slot.hasPod() && revisionOf(slot.pod.ObjectMeta) != s.revision()
}

func (s *slot) hasPod() bool { return s.pod != nil && s.pod.DeletionTimestamp == nil }

func (s *slot) hasClaim() bool { return s.claim != nil && s.claim.DeletionTimestamp == nil }

func (s *slot) podReady() bool {
	return s.hasPod() && slices.ContainsFunc(s.pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

func (s *slot) leads() bool { return s.member != nil && s.member.Leader }

// healthy says that the member votes and could take over. The pod must have
// answered too: the leader takes a moment to miss one that has just stopped.
func (s *slot) healthy() bool {
	return s.podReady() && s.node != nil && s.member != nil && s.member.Voter && s.member.CaughtUp
}

func (s *slot) unhealthy() bool { return !s.healthy() }

// container is the status of the broker's container, if the pod has one yet.
func (s *slot) container() corev1.ContainerStatus {
	if s.pod != nil {
		for _, container := range s.pod.Status.ContainerStatuses {
			if container.Name == children.Container {
				return container
			}
		}
	}
	return corev1.ContainerStatus{}
}
