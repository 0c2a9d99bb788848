package manage

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Report lists what has changed.
func (c *Caller) Report(request control.ReportRequest) (control.Report, error) {
	if err := c.require(monitor); err != nil {
		return control.Report{}, err
	}
	report, err := c.broker.Report(request)
	c.completeReport(&report)
	return report, err
}

// Release removes an object's mark.
func (c *Caller) Release(object control.OwnedObject) error {
	return c.administer(func(change *core.Change) error { return change.Release(object) })
}

// Unbind removes a managed binding.
func (c *Caller) Unbind(object control.OwnedObject) error {
	return c.administer(func(change *core.Change) error { return change.UnbindOwned(object) })
}
