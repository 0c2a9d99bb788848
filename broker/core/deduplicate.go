package core

import (
	"slices"

	"github.com/warren-mq/warren/broker/routing"
)

// A deduplicating exchange keeps its ids in its holding queue, which routing gives
// as a target in place of the exchange's bindings. A batch replaces that target
// with the queues behind it, and decides whether the message reaches them when it
// has them all locked. So the id and the copies are stored together or not at all.

// deduplicatedRoutes are the routes of a batch's messages that pass through deduplicating exchanges.
type deduplicatedRoutes struct {
	branches []branch
	queues   []*Queue
	// open is room for the targets of one message.
	open []*Queue
}

// A branch is the part of a route that lies behind one deduplicating exchange.
type branch struct {
	// cache has the exchange's ids. It is nil for the last branch of a route,
	// which has the queues that are reached without such an exchange.
	cache *Queue
	// Its queues are deduplicatedRoutes.queues[from:to].
	from, to int
	// taken says that the cache is to remember the message's id.
	taken bool
}

func (d *deduplicatedRoutes) reset() {
	clear(d.branches)
	clear(d.queues)
	clear(d.open[:cap(d.open)])
	d.branches, d.queues = d.branches[:0], d.queues[:0]
}

// isCache reports whether the queue stands for a deduplicating exchange. It needs the topology's lock.
func (q *Queue) isCache() bool { return q.role == holding && q.holder.kind == routing.Deduplicating }

// routeFresh appends to the targets the queues that the router's message reaches
// from x if it is no duplicate. It returns the value for publication.branches.
func (b *Batch) routeFresh(x *Exchange) int32 {
	start := len(b.targets)
	b.targets = b.router.route(x, false, b.targets)
	if !slices.ContainsFunc(b.targets[start:], (*Queue).isCache) {
		return 0
	}
	d := &b.deduplicated
	firstBranch, firstQueue := len(d.branches), len(d.queues)
	for _, q := range b.targets[start:] {
		if q.isCache() {
			from := len(d.queues)
			d.queues = b.router.route(q.holder, true, d.queues)
			d.branches = append(d.branches, branch{cache: q, from: from, to: len(d.queues)})
			b.involve(q)
		}
	}
	direct := len(d.queues)
	d.queues = append(d.queues, slices.DeleteFunc(b.targets[start:], (*Queue).isCache)...)
	d.branches = append(d.branches, branch{from: direct, to: len(d.queues)})
	b.targets = append(b.targets[:start], d.queues[firstQueue:]...)
	b.targets = b.targets[:start+len(distinct(b.targets[start:]))]
	return int32(firstBranch) + 1
}

// openTargets returns a message's targets, less those that it reaches only
// through exchanges that have seen its id.
func (b *Batch) openTargets(op *operation, p *publication) []*Queue {
	if p.branches == 0 || p.from == p.to {
		return b.targets[p.from:p.to]
	}
	d := &b.deduplicated
	d.open = d.open[:0]
	for i := p.branches - 1; ; i++ {
		branch := &d.branches[i]
		cache, queues := branch.cache, d.queues[branch.from:branch.to]
		switch {
		case cache == nil:
			d.open = append(d.open, queues...)
			return distinct(d.open)
		case len(queues) == 0:
		case !cache.ended && cache.state.Duplicate(&op.step, p.message):
			// Its confirm vouches for the original, which may not be committed yet.
			op.ticket = max(op.ticket, cache.ticket)
		default:
			// A message that reaches only subscribers may be returned, and must not be a duplicate when it comes again.
			branch.taken = reachesOwner(queues)
			d.open = append(d.open, queues...)
		}
	}
}

// rememberInCaches gives a message's id to the exchanges that it passed. The id
// of a refused message is left out, because its publisher will send it again.
func (b *Batch) rememberInCaches(op *operation, p *publication) {
	if p.refused {
		return
	}
	for _, branch := range b.deduplicated.behindCaches(p) {
		if branch.taken && !branch.cache.ended {
			branch.cache.state.Remember(&op.step, p.message)
		}
	}
}

// behindCaches returns the branches of a message's route that have a cache.
func (d *deduplicatedRoutes) behindCaches(p *publication) []branch {
	if p.branches == 0 {
		return nil
	}
	branches := d.branches[p.branches-1:]
	return branches[:slices.IndexFunc(branches, func(b branch) bool { return b.cache == nil })]
}
