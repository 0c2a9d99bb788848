package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/store"
)

const (
	joinTimeout  = 10 * time.Second
	minJoinPause = 50 * time.Millisecond
	maxJoinPause = time.Second
)

// runJoiner asks for a place in the group whenever the node has no leader. That
// is how an empty node joins, and how one that was removed finds out.
func (r *Replica) runJoiner() {
	pause, logged := minJoinPause, ""
	if view, _ := r.View(); view.Group != "" {
		pause = maxJoinPause / 2 // That leaves time for an election.
	}
	for r.ctx.Err() == nil {
		view, changed := r.View()
		if view.Leader != "" {
			pause, logged = maxJoinPause, ""
			select {
			case <-r.ctx.Done():
			case <-changed:
			case cause := <-r.unusable:
				r.fail(r.replaceSelf(cause))
			}
			continue
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(pause+pause/4, maxJoinPause)
		view, _ = r.View()
		if view.Leader != "" {
			continue
		}
		if view.Group != "" && !view.Quorate && recoveryRequested(r.config.Dir) {
			r.fail(r.recoverNow())
			continue
		}
		err := r.join(view)
		if errors.Is(err, errNobodyInAGroup) && r.config.Bootstrap {
			if err := r.bootstrap(r.config.Peers); !errors.Is(err, ErrHasData) {
				r.fail(err)
			}
		} else if err != nil && r.ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			r.config.Logger.Info("waiting for a place in a group with a leader", "reason", logged)
		}
	}
}

func (r *Replica) join(self View) error {
	leader, err := r.findLeader(self)
	if err != nil {
		return err
	}
	answer, err := r.ask(r.ctx, leader, self, joinRequest{Admit: true})
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", leader, err)
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	case answer.ID != self.ID:
		r.fail(r.joinAsNewMember(self, store.Identity{Group: answer.Group, Node: answer.ID}))
	}
	return nil
}

var (
	errNoLeader = errors.New("the group has no leader")
	// errNobodyInAGroup takes every peer's word. One that is silent may hold the only copy of a group.
	errNobodyInAGroup = errors.New("no peer is in a group, and only --cluster-bootstrap or the operator starts one")
)

// findLeader asks every peer at once, and returns the first leader that is named, or else the best explanation.
func (r *Replica) findLeader(self View) (leader string, reason error) {
	ctx, cancel := context.WithTimeout(r.ctx, dialTimeout)
	defer cancel()
	if self.Group != "" {
		reason = errNoLeader
	}
	peers := r.peers()
	silent := slices.Clone(peers)
	oldest := journal.MaxLevel
	var mu sync.Mutex
	var calls sync.WaitGroup
	ask := func(name, address string) {
		answer, err := r.ask(ctx, address, self, joinRequest{})
		refusal, refused := errors.AsType[peer.Refusal](err)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case answer.Leader != "":
			leader = cmp.Or(leader, answer.Leader)
			cancel()
		case err == nil:
			reason = cmp.Or(reason, errNoLeader)
		case refusal.Reason == errNoGroup.Error():
			oldest = min(oldest, refusal.Supports)
			silent = slices.DeleteFunc(silent, func(other string) bool { return other == name })
		case refused, errors.Is(err, peer.ErrWrongSecret):
			reason = fmt.Errorf("%s: %w", address, err)
		}
	}
	for _, name := range peers {
		calls.Go(func() {
			// One name may stand for many nodes, or for none as yet.
			host, port, _ := net.SplitHostPort(name)
			hosts, _ := net.DefaultResolver.LookupHost(ctx, host)
			for _, host := range hosts {
				calls.Go(func() { ask(name, net.JoinHostPort(host, port)) })
			}
		})
	}
	calls.Wait()
	r.peerLevel.Store(uint32(oldest))
	switch {
	case leader != "":
		return leader, nil
	case reason != nil:
		return "", reason
	case len(silent) > 0:
		return "", fmt.Errorf("no answer from %s", strings.Join(silent, ", "))
	}
	return "", errNobodyInAGroup
}

// peers lists the configured peers and the last known members, less this node.
func (r *Replica) peers() []string {
	peers := slices.Clone(r.config.Peers)
	if m := r.member.Load(); m != nil {
		m.mu.Lock()
		peers = slices.AppendSeq(peers, maps.Values(m.members.Addresses))
		m.mu.Unlock()
	}
	slices.Sort(peers)
	return slices.DeleteFunc(slices.Compact(peers), func(address string) bool { return address == r.config.Address })
}

func (r *Replica) ask(ctx context.Context, address string, self View, request joinRequest) (joinAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	conn, err := r.Dial(ctx, address, peer.Hello{Purpose: peer.Join, Group: self.Group, From: self.ID})
	if err != nil {
		return joinAnswer{}, err
	}
	context.AfterFunc(ctx, conn.Abort)
	if err := peer.WriteJSON(conn, request); err != nil {
		return joinAnswer{}, err
	}
	return peer.ReadJSON[joinAnswer](conn)
}
