package manage

import (
	"cmp"
	"encoding/json"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// ClusterName is the global parameter that renames the cluster.
const ClusterName = "cluster_name"

// clusterID is the global parameter by which tools tell clusters apart. It is the id of the group, and is not stored.
const clusterID = "internal_cluster_id"

var errClusterID = invalid("%s cannot be changed", clusterID)

// GlobalParameters returns the global parameters.
func (c *Caller) GlobalParameters() ([]core.Parameter, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	group, err := c.group.Group()
	id, _ := json.Marshal(group.ID) //nolint:errchkjson // it is a string
	return append(c.broker.Parameters(), core.Parameter{Name: clusterID, Value: id}), err
}

// GlobalParameter returns the value of one.
func (c *Caller) GlobalParameter(name string) (json.RawMessage, error) {
	parameters, err := c.GlobalParameters()
	for _, p := range parameters {
		if p.Name == name {
			return p.Value, err
		}
	}
	return nil, cmp.Or(err, wire.Errorf(wire.NotFound, "no global parameter '%s'", name))
}

// SetGlobalParameter stores one.
func (c *Caller) SetGlobalParameter(parameter core.Parameter) (created bool, err error) {
	err = c.administer(func(change *core.Change) error {
		if parameter.Name == clusterID {
			return errClusterID
		}
		old, err := change.PutParameter(parameter)
		created = old == nil
		return err
	})
	return created, err
}

// DeleteGlobalParameter deletes one, if it is there.
func (c *Caller) DeleteGlobalParameter(name string) error {
	return c.administer(func(change *core.Change) error {
		if name == clusterID {
			return errClusterID
		}
		change.DeleteParameter(name)
		return nil
	})
}
