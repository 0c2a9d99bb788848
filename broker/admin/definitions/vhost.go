package definitions

import (
	"cmp"
	"maps"

	"github.com/warren-mq/warren/topology"
)

// VHost is a virtual host. Releases differ on whether its settings are beside its name or under metadata.
type VHost struct {
	Name string `json:"name"`
	VHostMetadata
	Metadata VHostMetadata `json:"metadata,omitzero"`
	Tracing  *Flag         `json:"tracing,omitempty"`
	Limits   Limits        `json:"limits,omitzero"`
}

// VHostMetadata describes a virtual host. What an entry leaves out is nil or empty.
type VHostMetadata struct {
	Description      *string `json:"description,omitempty"`
	Tags             Tags    `json:"tags,omitzero"`
	DefaultQueueType string  `json:"default_queue_type,omitempty"`
	Protected        *Flag   `json:"protected_from_deletion,omitempty"`
}

// NewVHost is a virtual host as a file has it, less the limits that go in a parameter.
func NewVHost(name string, settings *topology.VHostSettings) VHost {
	v := VHost{Name: name}
	v.Description, v.Tags = &settings.Description, append(Tags{}, settings.Tags...)
	v.Metadata = v.VHostMetadata
	v.Metadata.DefaultQueueType = string(settings.DefaultQueueType)
	if settings.Protected {
		v.Metadata.Protected = new(Flag(true))
	}
	if settings.Tracing {
		v.Tracing = new(Flag(true))
	}
	// RabbitMQ ignores this field, and would refuse the name in a parameter.
	if storage := settings.Limits.Storage; storage != nil {
		v.Limits = Limits{Storage.Key: *storage}
	}
	return v
}

// QueueType is the default queue type that the entry names, or "".
func (v *VHost) QueueType() topology.QueueType {
	return topology.QueueType(cmp.Or(queueType(v.DefaultQueueType), queueType(v.Metadata.DefaultQueueType)))
}

// ApplyTo changes the settings that the entry names, and leaves the others.
func (v *VHost) ApplyTo(settings *topology.VHostSettings) {
	for _, metadata := range []VHostMetadata{v.Metadata, v.VHostMetadata} {
		if metadata.Description != nil {
			settings.Description = *metadata.Description
		}
		if metadata.Tags != nil {
			settings.Tags = metadata.Tags
		}
		if metadata.Protected != nil {
			settings.Protected = bool(*metadata.Protected)
		}
	}
	if v.Tracing != nil {
		settings.Tracing = bool(*v.Tracing)
	}
	settings.DefaultQueueType = cmp.Or(v.QueueType(), settings.DefaultQueueType)
	VHostLimits.Apply(v.Limits, &settings.Limits)
}

func (r *resolver) vhosts() error {
	if r.only != "" {
		file := r.file
		v := VHost{Name: r.only, Metadata: file.Metadata, Limits: file.Limits}
		v.Description = file.Description
		r.addVHost(v)
		return nil
	}
	for i, v := range r.file.VHosts {
		if v.Name == "" {
			return missing("vhosts", i, "name")
		}
		r.addVHost(v)
	}
	return nil
}

func (r *resolver) addVHost(v VHost) {
	kind := v.QueueType()
	if err := kind.Check(); err != nil {
		r.omit("vhost", "", v.Name, "its default queue type is left out: %v", err)
		v.DefaultQueueType, v.Metadata.DefaultQueueType = "", ""
	}
	r.reportUnknownLimits("vhost", v.Name, VHostLimits, v.Limits)
	r.defaultType[v.Name], r.vhostIndex[v.Name] = string(kind), len(r.VHosts)
	r.VHosts = append(r.VHosts, v)
}

// addVHostLimits adds the limits in a parameter to their virtual host, which the file need not list.
func (r *resolver) addVHostLimits(vhost string, limits Limits) {
	if _, listed := r.vhostIndex[vhost]; !listed {
		r.addVHost(VHost{Name: vhost})
	}
	r.reportUnknownLimits("vhost", vhost, VHostLimits, limits)
	v := &r.VHosts[r.vhostIndex[vhost]]
	if v.Limits == nil {
		v.Limits = Limits{}
	}
	maps.Copy(v.Limits, limits)
}

func (r *resolver) reportUnknownLimits(kind, name string, set LimitSet, limits Limits) {
	for _, key := range set.Unknown(limits) {
		r.omit(kind, "", name, "there is no limit %.80q", key)
	}
}
