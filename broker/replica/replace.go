package replica

import (
	"errors"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
)

// replaceTimeout is how long a node with unusable data asks to be replaced before it gives up.
const replaceTimeout = 20 * time.Second

// startAfresh discards the folder's data, now that the leader has admitted the
// node as a new member. It does nothing if the node has changed since it asked.
func (r *Replica) startAfresh(asked View, identity store.Identity) error {
	r.identityMu.Lock()
	defer r.identityMu.Unlock()
	if view, _ := r.View(); asked.Group == "" && view.Group != "" || r.ctx.Err() != nil {
		return nil
	}
	r.config.Logger.Info("joining as a new member", "group", identity.Group, "id", identity.Node)
	if err := r.closeStore(); err != nil {
		return err
	}
	if err := store.Erase(r.config.Dir); err != nil {
		return err
	}
	if err := r.openStore(); err != nil {
		return err
	}
	if err := r.store.Reset(identity); err != nil {
		return err
	}
	return r.resume()
}

// replaceSelf gives up this member's identity and asks for a new one. The data
// is kept until a leader has agreed, which shows that a majority does without it.
func (r *Replica) replaceSelf(cause error) error {
	r.config.Logger.Error("this node's data is unusable; asking the group to replace it", "error", cause)
	old := r.member.Load()
	if old != nil {
		old.leave()
		old.stop()
	}
	view, _ := r.View()
	self := View{Group: view.Group}
	r.setView(self)
	for deadline := time.Now().Add(replaceTimeout); time.Now().Before(deadline); {
		_ = r.join(self) // the cause is what matters if it never works
		if r.member.Load() != old {
			return nil
		}
		select {
		case <-r.ctx.Done():
			return cause
		case <-time.After(4 * minJoinPause):
		}
	}
	return cause
}

func (r *Replica) reportUnfit(cause error) {
	select {
	case r.unfit <- cause:
	default:
	}
}

// watchedState notices damage in what the broker reads.
type watchedState struct {
	journal.State
	member *member
}

func (s watchedState) Read(stream journal.StreamID, from, to uint64, visit func(uint64, []byte) bool) error {
	err := s.State.Read(stream, from, to, visit)
	s.member.noteReadError(err)
	return err
}

func (m *member) noteReadError(err error) {
	if errors.Is(err, store.ErrDamaged) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.readFailed(err)
	}
}

// readFailed marks the member for replacement, which the leader's routine begins once the others can do without it.
func (m *member) readFailed(err error) {
	if m.damage == nil {
		m.logger.Error("reading the log failed", "error", err)
		m.damage = err
	}
}

// dispensable says that the other voters make a majority that holds everything.
func dispensable(standings []standing) bool {
	voters, able := 0, 0
	for _, s := range standings {
		if s.voter {
			voters++
		}
		if s.voter && s.caughtUp && !s.leader {
			able++
		}
	}
	return able > voters/2
}
