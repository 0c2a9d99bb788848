package session

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/warren-mq/warren/broker/queue"
)

// A consumer with no prefetch can hold millions of deliveries. All but the latest are
// packed into pages, at a few bytes each, of which one at a time is unpacked to be settled.
const (
	maxUnpacked = 8192
	pageLength  = 256
)

// page is deliveries with neighbouring tags, up to last.
type page struct {
	last    uint64
	entries queue.Packed
	runs    []deliveryRun
}

// deliveryRun is that many deliveries with consecutive tags, alike but for their entries.
type deliveryRun struct {
	first delivery
	count uint64
}

func (p *page) memory() int64 {
	return p.entries.Memory() + int64(cap(p.runs))*int64(unsafe.Sizeof(deliveryRun{}))
}

func (p *page) add(d delivery) {
	p.entries.Push(d.entry)
	d.entry = queue.Entry{}
	if n := len(p.runs); n > 0 && p.runs[n-1].continuedBy(d) {
		p.runs[n-1].count++
		return
	}
	// A run times out as one, so each is given the end of the second that it began in.
	d.sent += 999 - d.sent%1000
	p.runs = append(p.runs, deliveryRun{d, 1})
}

func (r *deliveryRun) continuedBy(d delivery) bool {
	if d.tag != r.first.tag+r.count || d.sent > r.first.sent {
		return false
	}
	d.tag, d.sent = r.first.tag, r.first.sent
	return d == r.first
}

// pages are in order of tag.
type pages struct {
	list []*page
	// open is the page whose deliveries are in unpacked, or nil. A settled one leaves a hole.
	open     *page
	unpacked []delivery
	// packedMemory is what the pages take.
	packedMemory int64
}

func (ps *pages) append(p *page) {
	ps.list = append(ps.list, p)
	ps.packedMemory += p.memory()
}

// covers reports whether a tag would be in a page, if it is anywhere.
func (ps *pages) covers(tag uint64) bool {
	return len(ps.list) > 0 && tag <= ps.list[len(ps.list)-1].last
}

func (ps *pages) search(tag uint64) int {
	return sort.Search(len(ps.list), func(i int) bool { return ps.list[i].last >= tag })
}

// next returns the first unsettled delivery at or after a tag, or nil. It is valid until the next call.
func (ps *pages) next(tag uint64) *delivery {
	for ps.covers(tag) {
		p := ps.list[ps.search(tag)]
		ps.unpack(p)
		rest := ps.unpacked[sort.Search(len(ps.unpacked), func(i int) bool { return ps.unpacked[i].tag >= tag }):]
		for i := range rest {
			if rest[i].live() {
				return &rest[i]
			}
		}
		tag = p.last + 1
	}
	return nil
}

func (ps *pages) unpack(p *page) {
	if ps.open == p {
		return
	}
	ps.repack()
	ps.open = p
	ps.packedMemory -= p.memory()
	for _, run := range p.runs {
		for d := run.first; d.tag < run.first.tag+run.count; d.tag++ {
			d.entry = p.entries.Pop()
			ps.unpacked = append(ps.unpacked, d)
		}
	}
	p.runs = nil
}

// repack closes the open page, and drops it if all of it has been settled.
func (ps *pages) repack() {
	p := ps.open
	if p == nil {
		return
	}
	for _, d := range ps.unpacked {
		if d.live() {
			p.add(d)
		}
	}
	clear(ps.unpacked)
	ps.open, ps.unpacked = nil, ps.unpacked[:0]
	switch at := ps.search(p.last); {
	case len(p.runs) > 0:
		ps.packedMemory += p.memory()
	case at == 0:
		ps.list[0], ps.list = nil, ps.list[1:]
	default:
		ps.list = slices.Delete(ps.list, at, at+1)
	}
}
