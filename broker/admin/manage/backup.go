package manage

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// barrierKey is never set. Unsetting it is a record that changes nothing, at any feature level.
const barrierKey = "barrier"

// BackupPoint returns a place in the log that covers all that has been confirmed. It commits
// a record first, since a leader that has been deposed without knowing it would name an earlier one.
func (c *Caller) BackupPoint() (control.BackupPoint, error) {
	if err := c.require(administrator); err != nil {
		return control.BackupPoint{}, err
	}
	log := c.broker.Log()
	log.Begin().Unset(barrierKey)
	if err := log.Wait(log.End()); err != nil {
		return control.BackupPoint{}, err
	}
	group, err := c.group.Group()
	return control.BackupPoint{Group: group.ID, Index: group.Commit}, err
}

// PrepareRestore makes what the broker lacks of part of a backup, as one atomic change.
func (c *Caller) PrepareRestore(request *control.Restoration) (result control.Prepared, err error) {
	apply, err := core.PrepareRestore(request, &result)
	if err == nil {
		err = c.administer(apply)
	}
	return result, err
}

// Refill adds a batch of a backup's messages to one of the targets of PrepareRestore.
func (c *Caller) Refill(vhost string, target control.RestoreTarget, records []byte) error {
	if err := c.require(administrator); err != nil {
		return err
	}
	return c.broker.Refill(vhost, target, records)
}
