package httpapi

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
)

type vhostJSON struct {
	Name             string            `json:"name"`
	Description      string            `json:"description"`
	Tags             definitions.Tags  `json:"tags"`
	DefaultQueueType queue.Type        `json:"default_queue_type"`
	Tracing          bool              `json:"tracing"`
	State            map[string]string `json:"cluster_state"`
	ManagedBy        string            `json:"managed_by,omitempty"`
	Queues           int               `json:"queues"`
	depth
	Stats messageStats `json:"message_stats"`
}

var vhostListing = listing[stats.VirtualHost, *vhostJSON]{
	name: func(v *stats.VirtualHost) string { return v.Name },
	show: func(r *request, v *stats.VirtualHost) *vhostJSON {
		return &vhostJSON{
			Name: v.Name, DefaultQueueType: queue.Classic, State: map[string]string{r.api.config.Node: "running"}, ManagedBy: v.ManagedBy,
			Queues: v.Queues, depth: depthOf(v.Ready, v.Unacked, v.Delayed),
			Stats: statsOf(v.Totals, v.Rates),
		}
	},
}

func (r *request) vhosts() ([]stats.VirtualHost, error) { return r.caller.VirtualHosts("") }

func (r *request) getVHost() (*vhostJSON, error) {
	vhosts, err := r.caller.VirtualHosts(r.vhost())
	if len(vhosts) == 0 {
		return nil, cmp.Or(err, notFound("vhost %s not found", r.vhost()))
	}
	return vhostListing.show(r, &vhosts[0]), nil
}

func (r *request) putVHost() (created bool, err error) {
	var v definitions.VHost
	if err := r.decode(&v, smallBody); err != nil {
		return false, err
	}
	if !slices.Contains([]string{"", "undefined", string(queue.Classic)}, cmp.Or(v.DefaultQueueType, v.Metadata.DefaultQueueType)) {
		return false, badRequest("default_queue_type can only be classic: give each queue its x-queue-type")
	}
	result, err := r.caller.PutVirtualHost(control.VirtualHost{Name: r.vhost()})
	return result.Created, err
}

func (r *request) deleteVHost() error {
	_, absent := r.getVHost()
	return cmp.Or(r.caller.DeleteVirtualHost(control.VirtualHostDeletion{Name: r.vhost()}), absent)
}
