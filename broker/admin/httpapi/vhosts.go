package httpapi

import (
	"cmp"
	"net/http"
	"reflect"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

type vhostMetadataJSON struct {
	Description      string             `json:"description"`
	Tags             definitions.Tags   `json:"tags"`
	DefaultQueueType topology.QueueType `json:"default_queue_type"`
}

type vhostJSON struct {
	Name string `json:"name"`
	vhostMetadataJSON
	Metadata  vhostMetadataJSON `json:"metadata"`
	Protected bool              `json:"protected_from_deletion"`
	Tracing   bool              `json:"tracing"`
	State     map[string]string `json:"cluster_state"`
	ManagedBy string            `json:"managed_by,omitempty"`
	Tenant    string            `json:"tenant,omitempty"`
	Queues    int               `json:"queues"`
	// Usage is in bytes. Storage is what a limit bounds.
	Usage struct {
		Memory  int64 `json:"memory"`
		Disk    int64 `json:"disk"`
		Storage int64 `json:"storage"`
	} `json:"usage"`
	// Blocked says why its publishers wait.
	Blocked []string `json:"blocked,omitempty"`
	depth
	Stats messageStats `json:"message_stats"`
}

var vhostListing = listing[stats.VirtualHost, *vhostJSON]{
	name: func(v *stats.VirtualHost) string { return v.Name },
	show: func(r *request, v *stats.VirtualHost) *vhostJSON {
		metadata := vhostMetadataJSON{v.Settings.Description, v.Settings.Tags, v.DefaultQueueType}
		shown := &vhostJSON{
			Name: v.Name, vhostMetadataJSON: metadata, Metadata: metadata, Protected: v.Settings.Protected, Tracing: v.Settings.Tracing,
			State: map[string]string{r.api.config.Node: "running"}, ManagedBy: v.ManagedBy, Tenant: v.Settings.Tenant, Queues: v.Queues,
			Blocked: v.Alarms, depth: depthOf(v.Counts, v.Rate), Stats: statsOf(stats.ValuesOf(v.Totals, v.Counts), v.Rate),
		}
		shown.Usage.Memory, shown.Usage.Disk, shown.Usage.Storage = v.Usage.Memory, v.Usage.Disk, v.Usage.Storage
		return shown
	},
}

func (r *request) vhosts() ([]stats.VirtualHost, error) {
	if query := r.URL.Query(); query.Get("columns") != "name" || query.Has("sort") {
		return r.caller.VirtualHosts("")
	}
	// Names alone need no walk of the queues.
	infos, err := r.caller.Quotas("")
	vhosts := make([]stats.VirtualHost, len(infos))
	for i, info := range infos {
		vhosts[i].VHostInfo = info
	}
	return vhosts, err
}

func (r *request) getVHost() (*vhostJSON, error) {
	vhosts, err := r.caller.VirtualHosts(r.vhost())
	if len(vhosts) == 0 {
		return nil, cmp.Or(err, notFound("vhost %s not found", r.vhost()))
	}
	return vhostListing.show(r, &vhosts[0]), nil
}

// putVHost replaces the description, tags and default queue type, as RabbitMQ does. A body that says nothing changes nothing.
func (r *request) putVHost() (created bool, err error) {
	var v definitions.VHost
	if err := r.decode(&v, smallBody); err != nil {
		return false, err
	}
	replaces := !reflect.ValueOf(v).IsZero()
	return r.caller.SetVirtualHost(r.vhost(), func(settings *topology.VHostSettings) {
		if replaces {
			settings.Description, settings.Tags, settings.DefaultQueueType = "", nil, ""
		}
		v.ApplyTo(settings)
	})
}

func (r *request) deleteVHost() error {
	_, absent := r.caller.Quotas(r.vhost())
	return cmp.Or(r.caller.DeleteVirtualHost(control.VirtualHostDeletion{Name: r.vhost()}), absent)
}

func (r *request) protectVHost() error {
	return r.caller.EditVirtualHost(r.vhost(), func(settings *topology.VHostSettings) { settings.Protected = r.Method == http.MethodPost })
}

// startVHost has nothing to do, since a virtual host that exists is running.
func (r *request) startVHost() error {
	_, err := r.caller.Quotas(r.vhost())
	return cmp.Or(r.caller.MayAdminister(), err)
}
