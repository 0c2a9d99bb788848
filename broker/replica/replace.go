package replica

import (
	"time"

	"github.com/warren-mq/warren/broker/store"
)

// replaceTimeout is how long a node with unusable data asks to be replaced before it gives up.
const replaceTimeout = 20 * time.Second

// joinAsNewMember discards the folder's data, now that the leader has admitted the
// node as a new member. It does nothing if the node has changed since it asked.
func (r *Replica) joinAsNewMember(asked View, identity store.Identity) error {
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
	select {
	case <-r.unusable: // A repeated report must not count against the new member.
	default:
	}
	view, _ := r.View()
	self := View{Group: view.Group}
	r.setView(self)
	for deadline := time.Now().Add(replaceTimeout); time.Now().Before(deadline); {
		_ = r.join(self) // The cause is what matters if it never works.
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

func (r *Replica) reportUnusable(cause error) {
	select {
	case r.unusable <- cause:
	default:
	}
}
