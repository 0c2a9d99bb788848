package metrics

import (
	"cmp"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/internal/top"
)

// A scrape holds all its series in memory, so only so many virtual hosts and limits have any.
const maxVHosts, maxLimits = 2000, 5000

// heaviestFirst puts the blocked virtual hosts first, and then those that use the most.
func heaviestFirst(a, b *manage.VHostFigures) int {
	return cmp.Or(cmp.Compare(len(b.Alarms), len(a.Alarms)), cmp.Compare(b.Usage.Memory+b.Usage.Disk, a.Usage.Memory+a.Usage.Disk))
}

// vhosts adds what each virtual host uses.
func (s scrape) vhosts(vhosts []manage.VHostFigures) {
	chosen := top.New(maxVHosts, heaviestFirst)
	for i := range vhosts {
		chosen.Offer(&vhosts[i])
	}
	memory := s.gauge("vhost_memory_bytes", "The memory that is charged to the virtual host.", "vhost")
	disk := s.gauge("vhost_disk_bytes", "The disk that the virtual host's messages take.", "vhost")
	blocked := s.gauge("vhost_blocked", "1 while the virtual host's publishers wait for memory, disk or a storage limit.", "vhost")
	for _, v := range chosen.Sorted() {
		memory(v.Usage.Memory, v.Name)
		disk(v.Usage.Disk, v.Name)
		blocked(oneIf(v.Alarms != nil), v.Name)
	}
}

// limitUse is one limit that is set, and its use.
type limitUse struct {
	kind           control.Kind
	name, resource string
	limit, used    int64
}

func (l *limitUse) share() float64 { return float64(l.used) / float64(max(l.limit, 1)) }

// limits adds a pair of series for each limit that is set, so that one can be divided by the other. The fullest come first.
func (s scrape) limits(f manage.Figures) {
	chosen := top.New(maxLimits, func(a, b *limitUse) int { return cmp.Compare(b.share(), a.share()) })
	offer := func(kind control.Kind, name string, set definitions.LimitSet, quota control.Quota) {
		for _, limit := range set {
			if value := limit.Of(quota.Limits); value != nil {
				chosen.Offer(&limitUse{kind, name, limit.Resource, *value, limit.Used(quota.Used)})
			}
		}
	}
	for _, v := range f.VHosts {
		offer(control.KindVirtualHost, v.Name, definitions.VHostLimits, control.Quota{Limits: v.Settings.Limits, Used: v.Used})
	}
	for _, user := range f.Users {
		offer(control.KindUser, user.Name, definitions.UserLimits, user.Quota)
	}
	for _, tenant := range f.Tenants {
		offer(control.KindTenant, tenant.Name, definitions.TenantLimits, tenant.Quota)
	}

	labels := []string{"kind", "name", "resource"}
	allowed := s.gauge("limit", "A limit of a virtual host, user or tenant.", labels...)
	used := s.gauge("limit_used", "How much is used of a limit.", labels...)
	for _, l := range chosen.Sorted() {
		allowed(l.limit, string(l.kind), l.name, l.resource)
		used(l.used, string(l.kind), l.name, l.resource)
	}
}
