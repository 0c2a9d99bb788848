package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
)

// nodeJSON is a member. Only the leader, which is the one that answers, has figures.
type nodeJSON struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Running     bool   `json:"running"`
	Leader      bool   `json:"leader"`
	Uptime      int64  `json:"uptime,omitzero"`
	MemoryUsed  int64  `json:"mem_used,omitzero"`
	MemoryLimit int64  `json:"mem_limit,omitzero"`
	MemoryAlarm bool   `json:"mem_alarm"`
	DiskFree    int64  `json:"disk_free,omitzero"`
	DiskAlarm   bool   `json:"disk_free_alarm"`
}

func (r *request) nodes() (nodes []nodeJSON, err error) {
	overview, err := r.caller.Overview(control.None{})
	if err := cmp.Or(r.caller.MayMonitor(), err); err != nil || overview.Group == nil {
		return nil, err
	}
	for _, member := range overview.Group.Members {
		node := nodeJSON{Name: member.Address, Type: "disc", Running: member.Reachable}
		if member.Leader {
			node = nodeJSON{
				r.api.config.Node, "disc", true, true, time.Since(overview.Since).Milliseconds(),
				overview.Memory.Used, overview.Memory.Limit, slices.Contains(overview.Alarms, budget.LowOnMemory),
				overview.Disk.Limit - overview.Disk.Used, slices.Contains(overview.Alarms, budget.LowOnDisk),
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (r *request) getNode() (*nodeJSON, error) {
	nodes, err := r.nodes()
	if i := slices.IndexFunc(nodes, func(n nodeJSON) bool { return n.Name == r.name() }); i >= 0 {
		return &nodes[i], nil
	}
	return nil, cmp.Or(err, notFound("no node '%s'", r.name()))
}
