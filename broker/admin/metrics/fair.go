package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/internal/top"
)

// fairPicker chooses the queues that get series. Each tenant has an equal share of them, so that none can push
// out another's, and what some leave unused goes to the others. A virtual host that is no tenant's counts as one.
type fairPicker struct {
	most    int
	overall *top.Picker[reported]
	// owners has the holder of each virtual host's queues, but for those of subscribers.
	owners map[string]holder
	// shares has each holder's picker, unless there are more holders than series.
	shares map[holder]*top.Picker[reported]
}

// holder is a tenant, or a virtual host that has none.
type holder struct{ tenant, vhost string }

func newFairPicker(most int, f manage.Figures) *fairPicker {
	p := &fairPicker{most: most, overall: top.New(most, deepestFirst), owners: map[string]holder{}, shares: map[holder]*top.Picker[reported]{}}
	queues := map[holder]int{}
	for _, tenant := range f.Tenants {
		queues[holder{tenant: tenant.Name}] = int(tenant.Used.Queues)
	}
	for i := range f.VHosts {
		v := &f.VHosts[i]
		owner := holder{tenant: v.Settings.Tenant}
		if owner.tenant == "" {
			owner.vhost = v.Name
			queues[owner] = int(v.Used.Queues)
		}
		p.owners[v.Name] = owner
	}
	// The smallest come first, so that each divides what those before it have left.
	holders := slices.SortedFunc(maps.Keys(queues), func(a, b holder) int {
		return cmp.Or(cmp.Compare(queues[a], queues[b]), cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.vhost, b.vhost))
	})
	left := most
	for i, h := range holders {
		if share := min(queues[h], left/(len(holders)-i)); share > 0 {
			left -= share
			p.shares[h] = top.New(share, deepestFirst)
		}
	}
	return p
}

// Offer considers a queue, which the caller may then reuse. Subscriber is the tenant of a subscriber's queue.
func (p *fairPicker) Offer(q *reported, subscriber string) {
	p.overall.Offer(q)
	h := p.owners[q.vhost]
	if subscriber != "" {
		h = holder{tenant: subscriber}
	}
	if share := p.shares[h]; share != nil {
		share.Offer(q)
	}
}

// Sorted returns each tenant's share, and then the deepest of the rest while there is room.
func (p *fairPicker) Sorted() (chosen []*reported) {
	taken := map[[2]string]bool{}
	for _, picker := range append(slices.Collect(maps.Values(p.shares)), p.overall) {
		for _, q := range picker.Sorted() {
			if key := [2]string{q.vhost, q.name}; !taken[key] && len(chosen) < p.most {
				taken[key] = true
				chosen = append(chosen, q)
			}
		}
	}
	return chosen
}
