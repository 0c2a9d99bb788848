package metrics

import (
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
)

// vhosts adds what each virtual host uses.
func (s scrape) vhosts(vhosts []manage.VHostFigures) {
	memory := s.gauge("vhost_memory_bytes", "The memory that is charged to the virtual host.", "vhost")
	disk := s.gauge("vhost_disk_bytes", "The disk that the virtual host's messages take.", "vhost")
	blocked := s.gauge("vhost_blocked", "1 while the virtual host's publishers wait for memory, disk or a storage limit.", "vhost")
	for _, v := range vhosts {
		memory(v.Usage.Memory, v.Name)
		disk(v.Usage.Disk, v.Name)
		blocked(oneIf(v.Alarms != nil), v.Name)
	}
}

// limits adds a pair of series for each limit that is set, so that one can be divided by the other.
func (s scrape) limits(f manage.Figures) {
	labels := []string{"kind", "name", "resource"}
	allowed := s.gauge("limit", "A limit of a virtual host, user or tenant.", labels...)
	used := s.gauge("limit_used", "How much is used of a limit.", labels...)
	add := func(kind control.Kind, name string, set definitions.LimitSet, quota control.Quota) {
		for _, limit := range set {
			if value := limit.Of(quota.Limits); value != nil {
				allowed(*value, string(kind), name, limit.Resource)
				used(limit.Used(quota.Used), string(kind), name, limit.Resource)
			}
		}
	}
	for _, v := range f.VHosts {
		add(control.KindVirtualHost, v.Name, definitions.VHostLimits, control.Quota{Limits: v.Settings.Limits, Used: v.Used})
	}
	for _, user := range f.Users {
		add(control.KindUser, user.Name, definitions.UserLimits, user.Quota)
	}
	for _, tenant := range f.Tenants {
		add(control.KindTenant, tenant.Name, definitions.TenantLimits, tenant.Quota)
	}
}
