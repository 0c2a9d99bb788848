package stats

import (
	"cmp"
	"slices"
	"sort"
)

// Rates holds the rates of one sample that are not zero.
type Rates struct {
	// queues are in order of id, as they are walked. With very many, a map's scattered reads would take as long as the walk.
	queues []queueRate
	others map[Subject]Rate
}

type queueRate struct {
	id   uint64
	rate Rate
}

// Of returns the rate of any subject but a queue.
func (r Rates) Of(subject Subject) Rate { return r.others[subject] }

// OfQueue returns the rate of the queue with an id.
func (r Rates) OfQueue(id uint64) Rate {
	at := sort.Search(len(r.queues), func(i int) bool { return r.queues[i].id >= id })
	if at == len(r.queues) || r.queues[at].id != id {
		return Rate{}
	}
	return r.queues[at].rate
}

func (r *Rates) sortQueues() {
	slices.SortFunc(r.queues, func(a, b queueRate) int { return cmp.Compare(a.id, b.id) })
}
