package broker

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

// size is the number of pods to run. It follows the group, which steerRoster
// steers towards spec.replicas, so a pod comes after its place on the roster
// and goes after its member. With no leader to ask, every volume gets its pod,
// for any of them may be needed for a majority.
func (s *state) size() int {
	last := find(s.slots[:], func(slot *slot) bool {
		if s.group != nil {
			return slot.member != nil || slices.Contains(s.group.Roster, slot.address)
		}
		return slot.hasClaim() && !s.foreign(slot.claim) || s.set != nil && slot.ordinal < int(*s.set.Spec.Replicas)
	})
	if last == nil {
		return 1
	}
	return last.ordinal + 1
}

// steerRoster tells the leader which members are wanted. The leader adds and
// removes them itself, one at a time and learners first.
func (r *reconciler) steerRoster(ctx context.Context, s *state) error {
	if s.group == nil {
		return nil
	}
	staying := s.slots[:s.broker.Spec.Replicas]
	var roster []string
	for _, slot := range staying {
		roster = append(roster, slot.address)
	}
	leaving := slices.DeleteFunc(slices.Clone(s.group.Members), func(member control.Member) bool {
		return slices.Contains(roster, member.Address)
	})

	losesVoter := slices.ContainsFunc(leaving, func(member control.Member) bool {
		return member.Voter && slices.Contains(s.group.Roster, member.Address)
	})
	if weak := find(staying, (*slot).unhealthy); weak != nil && losesVoter {
		// After a recovery from a later pod's volume, those that stay have yet to join.
		return cmp.Or(r.setRoster(ctx, s, slices.Concat(roster, s.group.Roster)),
			waiting("Scaling", "no member is removed until those that stay are in sync: %s", s.problem(weak)))
	}
	if err := r.setRoster(ctx, s, roster); err != nil {
		return err
	}

	if len(leaving) > 0 {
		return waiting("Scaling", "scaling to %d: %s is leaving the group", len(roster), leaving[len(leaving)-1].Address)
	}
	if joining := find(staying, func(slot *slot) bool { return slot.member == nil || !slot.member.Voter }); joining != nil {
		return waiting("Scaling", "%d members are wanted, and %s", len(roster), s.problem(joining))
	}
	if extra := find(s.slots[len(roster):], func(slot *slot) bool { return slot.pod != nil }); extra != nil {
		return waiting("Scaling", "scaling to %d: pod %s has left the group and is stopping", len(roster), extra.name)
	}
	return nil
}

func (r *reconciler) setRoster(ctx context.Context, s *state, addresses []string) error {
	roster := slices.Compact(slices.Sorted(slices.Values(addresses)))
	if slices.Equal(roster, slices.Sorted(slices.Values(s.group.Roster))) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := links.Call(ctx, s.session, control.SetRoster, control.Roster{Addresses: roster}); err != nil {
		return waiting("Scaling", "the leader has not taken the new roster yet: %v", err)
	}
	r.announce(s.broker, nil, "Scaling", "Scaling from %d to %d members", len(s.group.Roster), len(roster))
	s.group.Roster = roster
	return nil
}
