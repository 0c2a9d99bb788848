package replica

import (
	"cmp"
	"slices"
)

// memberState is how a member looks to the leader.
type memberState struct {
	id        uint64
	address   string // where it last said it is
	match     uint64 // the last entry that it is known to hold
	leader    bool
	voter     bool
	reachable bool
	caughtUp  bool
	damaged   bool // some of what it has stored cannot be read
	stalled   bool // its disk keeps it waiting
	offer     levelOffer
}

// plan picks the next step towards the roster: a change, a handover, or neither.
// No step leaves the group without a majority that is able to commit.
func plan(members membership, states []memberState) (next *change, handOver bool) {
	leaderDamaged := slices.ContainsFunc(states, func(s memberState) bool { return s.leader && s.damaged })
	if leaderDamaged && slices.ContainsFunc(states, func(s memberState) bool { return s.voter && s.caughtUp && !s.damaged && !s.stalled }) {
		return nil, true
	}
	// A damaged member that is removed joins again as a new one. Its data may go
	// only if the leader has a sound copy to give it.
	replaceable := func(s memberState) bool { return s.damaged && !leaderDamaged }
	var voters, leaving []memberState
	for _, s := range states {
		claimed := func(other memberState) bool { return other.reachable && other.id != s.id && other.address == s.address }
		switch {
		case s.reachable && s.address != members.Addresses[s.id] && !slices.ContainsFunc(states, claimed):
			return new(members.withAddress(s.id, s.address)), false
		case s.voter && !members.wanted(s.id):
			voters, leaving = append(voters, s), append(leaving, s)
		case s.voter:
			voters = append(voters, s)
		case !members.wanted(s.id), replaceable(s):
			return new(members.without(s.id)), false
		case s.caughtUp:
			return new(members.withVoter(s.id)), false
		}
	}
	// Damaged voters go one at a time: the next waits until the group is whole again.
	if i := slices.IndexFunc(voters, replaceable); i >= 0 && len(voters) >= len(members.Roster) && dispensable(voters[i], voters) {
		return new(members.without(voters[i].id)), false
	}
	// A voter leaves only once its replacement, if it has one, is a voter.
	if len(leaving) == 0 || len(voters) <= len(members.Roster) {
		return nil, false
	}
	first := slices.MinFunc(leaving, func(a, b memberState) int {
		return cmp.Or(compareBools(a.leader, b.leader), compareBools(a.caughtUp, b.caughtUp), cmp.Compare(b.id, a.id))
	})
	switch {
	case !dispensable(first, voters):
		return nil, false
	case first.leader:
		return nil, true
	}
	return new(members.without(first.id)), false
}

// dispensable says that a majority of the other voters has caught up.
func dispensable(voter memberState, voters []memberState) bool {
	able := 0
	for _, s := range voters {
		if s.caughtUp && s.id != voter.id {
			able++
		}
	}
	return able > (len(voters)-1)/2
}

// removable says that a member is a learner, or a voter that is dispensable.
func removable(id uint64, states []memberState) bool {
	voters := slices.DeleteFunc(slices.Clone(states), func(s memberState) bool { return !s.voter })
	i := slices.IndexFunc(voters, func(s memberState) bool { return s.id == id })
	return i < 0 || dispensable(voters[i], voters)
}

// successor picks the voter best placed to lead next, or 0.
func successor(members membership, states []memberState) uint64 {
	candidates := slices.DeleteFunc(slices.Clone(states), func(s memberState) bool {
		return s.leader || !s.voter || !s.reachable || s.stalled
	})
	if len(candidates) == 0 {
		return 0
	}
	return slices.MaxFunc(candidates, func(a, b memberState) int {
		return cmp.Or(compareBools(a.caughtUp, b.caughtUp), compareBools(b.damaged, a.damaged),
			compareBools(members.wanted(a.id), members.wanted(b.id)), cmp.Compare(a.match, b.match), cmp.Compare(b.id, a.id))
	}).id
}

// compareBools puts false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
