package store

import (
	"math"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
)

const (
	maxLookahead = 128
	// maxLookedAhead bounds the entries that are remembered for all lanes together.
	maxLookedAhead = 16 << 10
)

// A survivorFinder says which messages of a segment are live. It is asked about each
// lane in order, so it looks ahead in the index. What it remembers may have been
// settled since, which only costs a needless copy.
type survivorFinder struct {
	index *index.Index
	ahead map[journal.LaneID]*lookahead
	held  int
}

// A lookahead is all that was live in a lane with from <= seq <= to.
type lookahead struct {
	from, to uint64
	entries  []index.Entry
	limit    int
}

// holders keeps the placements whose message is live, and is the one of that size stored at a position.
func (f *survivorFinder) holders(placements []journal.Placement, at index.Position, size int) ([]journal.Placement, error) {
	live := placements[:0]
	for _, p := range placements {
		l, err := f.lookAhead(p)
		if err != nil {
			return nil, err
		}
		for len(l.entries) > 0 && l.entries[0].Seq < p.Seq {
			l.entries = l.entries[1:]
		}
		l.from = p.Seq
		if len(l.entries) > 0 && l.entries[0].Seq == p.Seq && l.entries[0].At == at && int(l.entries[0].Size) == size {
			live = append(live, p)
		}
	}
	return live, nil
}

func (f *survivorFinder) lookAhead(p journal.Placement) (_ *lookahead, err error) {
	l := f.ahead[p.Lane]
	if l != nil && l.from <= p.Seq && p.Seq <= l.to {
		return l, nil
	}
	if f.held > maxLookedAhead {
		clear(f.ahead)
		f.held, l = 0, nil
	}
	if l == nil {
		l = new(lookahead)
		f.ahead[p.Lane] = l
	}
	limit := min(max(2*l.limit, 1), maxLookahead)
	f.held += limit - l.limit
	l.from, l.to, l.limit = p.Seq, math.MaxUint64, limit
	l.entries, err = f.index.Lookup(make([]index.Entry, 0, limit), p.Lane, p.Seq, math.MaxUint64, limit)
	if len(l.entries) == limit {
		l.to = l.entries[limit-1].Seq
	}
	return l, err
}
