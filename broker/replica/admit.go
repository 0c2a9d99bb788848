package replica

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/peer"
)

// A join connection carries a joinRequest and its joinAnswer.
type joinRequest struct {
	// Admit asks the leader for a place. Without it, the caller only asks who leads.
	Admit bool `json:"admit,omitempty"`
}

type joinAnswer struct {
	Group  string `json:"group"`
	Leader string `json:"leader,omitempty"`
	// ID is the caller's place: the one it had, or else a new one, for an empty folder.
	ID      uint64 `json:"id,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

var (
	errStopping = errors.New("the node is stopping")
	// A node of another release knows this refusal by its words, so they must not change.
	errNoGroup       = errors.New("the node is in no group yet")
	errBootstrapping = errors.New("the node is waiting to start the group")
)

func errOtherGroup(ours, theirs string) error {
	return fmt.Errorf("the node is in group %s, and the caller's data is from group %s", ours, theirs)
}

func (r *Replica) answerJoin(conn *peer.Conn, hello peer.Hello) {
	view, _ := r.View()
	switch {
	case view.Group == "" && r.config.Bootstrap && r.config.Address == hello.Address:
		// Its peers would be on the roster under names that they do not give either.
		conn.Refuse(fmt.Errorf("that node calls itself %s, as this one does; --cluster-peers must list each node as its --cluster-advertise has it", hello.Address))
		return
	case view.Group == "" && r.config.Bootstrap && r.config.Address < hello.Address:
		conn.Refuse(errBootstrapping) // Of several that were told to start a group, only one does.
		return
	case view.Group == "":
		conn.Refuse(errNoGroup)
		return
	case hello.Group != "" && hello.Group != view.Group:
		conn.Refuse(errOtherGroup(view.Group, hello.Group))
		return
	}
	defer conn.Abort()
	_ = conn.SetDeadline(time.Now().Add(joinTimeout)) // A failure shows in the next step.
	if conn.Accept() != nil {
		return
	}
	request, err := peer.ReadJSON[joinRequest](conn)
	if err != nil {
		return
	}
	answer := joinAnswer{Group: view.Group, Leader: view.Leader}
	if request.Admit {
		err := r.asLeader(func(m *member) (err error) {
			answer.ID, err = m.admit(hello)
			return err
		})
		if err != nil {
			answer.ID, answer.Refusal = 0, err.Error()
		}
	}
	_ = peer.WriteJSON(conn, answer) // The caller asks again if it hears nothing.
}

// admit returns the id under which a node belongs to the group. A node that
// has lost its data or its place gets a new one, as a learner: under the old id
// it may have voted, or acknowledged entries, and it cannot keep those promises.
func (m *member) admit(hello peer.Hello) (uint64, error) {
	id, address := hello.From, hello.Address
	for {
		if err := m.awaitChange(); err != nil {
			return 0, err
		}
		if err := checkLevel(m.store.Level(), hello.Supports); err != nil {
			return 0, err
		}
		former := m.members.at(address)
		switch {
		case m.members.has(id):
			return id, nil
		case id != 0 && !m.members.removed(id):
			return 0, fmt.Errorf("the leader has not heard of member %d", id)
		case !slices.Contains(m.members.Roster, address):
			return 0, fmt.Errorf("%s is not on the roster of the group that %s leads, which is %s; change the roster, or --cluster-advertise",
				address, m.replica.config.Address, strings.Join(m.members.Roster, ","))
		case former == 0:
			learner := m.members.withLearner(address)
			return learner.id, m.commitChange(learner)
		case m.reachable(former):
			return 0, fmt.Errorf("a running member has the address %s", address)
		case !removable(former, m.memberStates()):
			// It may only have moved, and be the very member that the majority needs.
			return 0, fmt.Errorf("the member that had the address %s cannot be replaced until a majority of the others has caught up", address)
		}
		if err := m.commitChange(m.members.without(former)); err != nil {
			return 0, err
		}
	}
}
