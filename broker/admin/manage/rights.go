package manage

import (
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/wire"
)

// Rights say what the caller's permissions allow on one queue or exchange, so that it is offered nothing else.
type Rights struct {
	Configure bool `json:"configure"`
	Write     bool `json:"write"`
	Read      bool `json:"read"`
}

// RightsOn returns the caller's rights on a name. Each operation still checks for itself.
func (c *Caller) RightsOn(vhost, name string) Rights {
	rights := c.login.Rights(vhost)
	if rights == nil {
		return Rights{}
	}
	return Rights{rights.Allows(auth.Configure, name), rights.Allows(auth.Write, name), rights.Allows(auth.Read, name)}
}

// HoldsAtMost refuses if a queue has more messages than somebody agreed to delete. Those with consumers count only if asked.
func (c *Caller) HoldsAtMost(vhost, name string, agreed int64, withUnacked bool) error {
	q, err := c.Queue(vhost, name)
	if err != nil {
		return err
	}
	held := q.Counts.Held()
	if !withUnacked {
		held -= q.Counts.Unacked
	}
	if held > agreed {
		return wire.Errorf(wire.PreconditionFailed, "queue '%s' now has %d messages, and not %d, so nothing was deleted", name, held, agreed)
	}
	return nil
}
