package manage

import (
	"time"

	"github.com/warren-mq/warren/broker/control"
)

// Group describes the members.
func (c *Caller) Group(control.None) (control.Group, error) {
	if err := c.require(monitor); err != nil {
		return control.Group{}, err
	}
	return c.group.Group()
}

// SetRoster says which addresses should be members.
func (c *Caller) SetRoster(roster control.Roster) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	return c.group.SetRoster(roster.Addresses)
}

// TransferLeadership starts a handover.
func (c *Caller) TransferLeadership(transfer control.Transfer) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	return c.group.TransferLeadership(transfer.To)
}

// SetLevel holds the feature level, lets it go or raises it.
func (c *Caller) SetLevel(change control.LevelChange) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	return c.group.SetLevel(change.Action)
}

// LeadingSince is when this leader took over.
func (m *Manager) LeadingSince() time.Time { return m.sampler.Since() }
