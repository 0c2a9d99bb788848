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
	// shares has the picker of each virtual host's tenant, unless there are more tenants than series.
	shares  map[string]*top.Picker[reported]
	tenants []*top.Picker[reported]
}

// holder is a tenant, or a virtual host that has none.
type holder struct{ tenant, vhost string }

func holderOf(v *manage.VHostFigures) holder {
	if v.Settings.Tenant != "" {
		return holder{tenant: v.Settings.Tenant}
	}
	return holder{vhost: v.Name}
}

func newFairPicker(most int, vhosts []manage.VHostFigures) *fairPicker {
	queues := map[holder]int{}
	for i := range vhosts {
		queues[holderOf(&vhosts[i])] += vhosts[i].Queues
	}
	// The smallest come first, so that each divides what those before it have left.
	holders := slices.SortedFunc(maps.Keys(queues), func(a, b holder) int {
		return cmp.Or(cmp.Compare(queues[a], queues[b]), cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.vhost, b.vhost))
	})
	p := &fairPicker{most: most, overall: top.New(most, deepestFirst), shares: map[string]*top.Picker[reported]{}}
	pickers, left := map[holder]*top.Picker[reported]{}, most
	for i, h := range holders {
		if share := min(queues[h], left/(len(holders)-i)); share > 0 {
			left -= share
			pickers[h] = top.New(share, deepestFirst)
			p.tenants = append(p.tenants, pickers[h])
		}
	}
	for i := range vhosts {
		if picker := pickers[holderOf(&vhosts[i])]; picker != nil {
			p.shares[vhosts[i].Name] = picker
		}
	}
	return p
}

// Offer considers a queue, which the caller may then reuse.
func (p *fairPicker) Offer(q *reported) {
	p.overall.Offer(q)
	if share := p.shares[q.vhost]; share != nil {
		share.Offer(q)
	}
}

// Sorted returns each tenant's share, and then the deepest of the rest while there is room.
func (p *fairPicker) Sorted() (chosen []*reported) {
	taken := map[[2]string]bool{}
	for _, picker := range append(p.tenants, p.overall) {
		for _, q := range picker.Sorted() {
			if key := [2]string{q.vhost, q.name}; !taken[key] && len(chosen) < p.most {
				taken[key] = true
				chosen = append(chosen, q)
			}
		}
	}
	return chosen
}
