package replica

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store"
)

const membershipVersion = 1

// membership is what Raft's configuration leaves out. Each change of
// configuration carries the whole of it, as JSON.
type membership struct {
	Version   int               `json:"version"`
	Addresses map[uint64]string `json:"addresses"`
	Roster    []string          `json:"roster"`
	// NextID goes to the next node that joins. No id is used twice, so a lower
	// one that is not in Addresses belongs to a member that was removed.
	NextID uint64 `json:"nextID"`
}

// initGroup starts a group of one on whatever the store holds.
func initGroup(s *store.Store, address string, roster []string) error {
	const firstID = 1
	if !slices.Contains(roster, address) {
		roster = append([]string{address}, roster...)
	}
	members := membership{Addresses: map[uint64]string{firstID: address}, Roster: roster, NextID: firstID + 1}
	return s.Found(store.Identity{Group: newGroupID(), Node: firstID},
		store.Membership{Conf: &raftpb.ConfState{Voters: []uint64{firstID}}, Roster: members.encode()})
}

func decodeMembership(data []byte) (members membership, err error) {
	if len(data) == 0 {
		return members, nil // A new member knows nothing until its first snapshot.
	}
	if err := json.Unmarshal(data, &members); err != nil {
		return members, fmt.Errorf("reading the group's membership: %w", err)
	}
	if members.Version > membershipVersion {
		return members, fmt.Errorf("the group's membership has format %d, from a newer release; this one reads %d", members.Version, membershipVersion)
	}
	return members, nil
}

func (m membership) encode() []byte {
	m.Version = membershipVersion
	data, _ := json.Marshal(m) // Strings and numbers always encode.
	return data
}

func (m membership) has(id uint64) bool {
	_, ok := m.Addresses[id]
	return ok
}

func (m membership) removed(id uint64) bool { return id < m.NextID && !m.has(id) }

func (m membership) wanted(id uint64) bool { return slices.Contains(m.Roster, m.Addresses[id]) }

// at returns the member with that address, or 0.
func (m membership) at(address string) uint64 {
	for id, other := range m.Addresses {
		if other == address {
			return id
		}
	}
	return 0
}

// change is one step of Raft's configuration, and the membership after it.
type change struct {
	kind  raftpb.ConfChangeType
	id    uint64
	after membership
}

func (m membership) withLearner(address string) change {
	id := m.NextID
	m.Addresses = maps.Clone(m.Addresses)
	m.Addresses[id] = address
	m.NextID++
	return change{raftpb.ConfChangeAddLearnerNode, id, m}
}

func (m membership) withVoter(id uint64) change { return change{raftpb.ConfChangeAddNode, id, m} }

func (m membership) without(id uint64) change {
	m.Addresses = maps.Clone(m.Addresses)
	delete(m.Addresses, id)
	return change{raftpb.ConfChangeRemoveNode, id, m}
}

func (m membership) withRoster(roster []string) change {
	m.Roster = roster
	return change{raftpb.ConfChangeUpdateNode, 0, m}
}

// withAddress moves a member, and its place on the roster. If another member had that address, they trade places.
func (m membership) withAddress(id uint64, address string) change {
	m.Addresses = maps.Clone(m.Addresses)
	if other := m.at(address); other != 0 {
		m.Addresses[other] = m.Addresses[id]
	} else if place := slices.Index(m.Roster, m.Addresses[id]); place >= 0 {
		m.Roster = slices.Clone(m.Roster)
		if slices.Contains(m.Roster, address) {
			m.Roster = slices.Delete(m.Roster, place, place+1)
		} else {
			m.Roster[place] = address
		}
	}
	m.Addresses[id] = address
	return change{raftpb.ConfChangeUpdateNode, id, m}
}
