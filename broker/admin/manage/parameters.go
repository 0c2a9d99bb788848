package manage

import (
	"encoding/json"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// ClusterName is the global parameter that renames the cluster.
const ClusterName = "cluster_name"

// GlobalParameters returns the global parameters, in order of name.
func (c *Caller) GlobalParameters() ([]core.Parameter, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	return c.broker.Parameters(), nil
}

// GlobalParameter returns the value of one.
func (c *Caller) GlobalParameter(name string) (json.RawMessage, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	value := c.broker.Parameter(name)
	if value == nil {
		return nil, wire.Errorf(wire.NotFound, "no global parameter '%s'", name)
	}
	return value, nil
}

// SetGlobalParameter stores one.
func (c *Caller) SetGlobalParameter(parameter core.Parameter) (created bool, err error) {
	err = c.administer(func(change *core.Change) error {
		old, err := change.PutParameter(parameter)
		created = old == nil
		return err
	})
	return created, err
}

// DeleteGlobalParameter deletes one, if it is there.
func (c *Caller) DeleteGlobalParameter(name string) error {
	return c.administer(func(change *core.Change) error {
		change.DeleteParameter(name)
		return nil
	})
}
