package replica

import (
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
)

func TestPlan(t *testing.T) {
	// Member i has the i-th letter as its address. It is the Leader, a Voter or
	// a learner (N) that has caught up, or in lower case one that is down.
	// X is a damaged leader, D a damaged voter and M a damaged learner.
	for _, test := range []struct{ members, roster, want string }{
		{"LVV", "abc", "nothing"},
		{"L", "abc", "nothing"},
		{"LN", "abc", "promote b"},
		{"Ln", "abc", "nothing"},
		{"LVVn", "abc", "remove d"},
		{"LVVVV", "abc", "remove e"},
		{"LVVvV", "abc", "remove d"},
		{"LVV", "b", "remove c"},
		{"LV", "b", "hand over"},
		{"Lv", "b", "nothing"},
		{"LVv", "abd", "nothing"},
		{"LVvV", "abd", "remove c"},
		{"LvvVV", "abc", "nothing"},
		{"LVV", "xyz", "nothing"},
		{"X", "a", "nothing"},
		{"XVV", "abc", "hand over"},
		{"XVv", "abc", "hand over"},
		{"XVn", "abc", "hand over"},
		{"XDV", "abc", "hand over"},
		{"XDD", "abc", "nothing"},
		{"XDv", "abc", "nothing"},
		{"XDM", "abc", "promote c"},
		{"LDV", "abc", "remove b"},
		{"LDD", "abc", "remove b"},
		{"LDn", "abc", "nothing"},
		{"LDv", "abc", "nothing"},
		{"LVM", "abc", "remove c"},
		{"LDVVn", "abcde", "nothing"},
		{"LD", "b", "remove b"},
	} {
		members := membership{Addresses: map[uint64]string{}, Roster: strings.Split(test.roster, "")}
		var states []memberState
		for i, kind := range test.members {
			up, is := kind < 'a', func(kinds string) bool { return strings.ContainsRune(kinds, kind) }
			s := memberState{
				id: uint64(i + 1), address: string(rune('a' + i)),
				leader: is("LX"), voter: !is("NnM"), damaged: is("XDM"), reachable: up, caughtUp: up,
			}
			members.Addresses[s.id], states = s.address, append(states, s)
		}
		got := "nothing"
		if next, handOver := plan(members, states); handOver {
			got = "hand over"
			if states[successor(members, states)-1].damaged {
				got += " to a damaged member"
			}
		} else if next != nil {
			verbs := map[raftpb.ConfChangeType]string{raftpb.ConfChangeAddNode: "promote", raftpb.ConfChangeRemoveNode: "remove"}
			got = fmt.Sprint(verbs[next.kind], " ", members.Addresses[next.id])
		}
		if got != test.want {
			t.Errorf("%s towards %s: got %s, want %s", test.members, test.roster, got, test.want)
		}
	}
}

func TestMembershipFromANewerReleaseIsRefused(t *testing.T) {
	if _, err := decodeMembership([]byte(`{"version":2}`)); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}
