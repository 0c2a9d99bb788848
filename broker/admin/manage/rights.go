package manage

import "github.com/warren-mq/warren/broker/auth"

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
