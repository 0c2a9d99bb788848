package index

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/warren-mq/warren/broker/store/btree"
)

const (
	// Reference counts are kept together for each region of a segment, and paged out
	// in parts that each fit an entry of the tree.
	regionBits      = 16
	partReferences  = 256
	maxSpareRegions = 64

	regionOverhead = 64
	referenceSize  = 8
)

// sharing counts the lanes that still hold each payload that several were given.
// The payload is live in full until the last of them lets go, and compaction must
// know that, or it would copy whole segments to free next to nothing.
type sharing struct {
	pending []share // in the order in which they happened

	regions      map[Position]*region // those in memory, by Position>>regionBits
	spare        []*region
	bytes, limit int64
	pagedOut     *btree.Tree
	pagedCount   int
	buffer       []byte
}

// A share is a change in the number of lanes that hold a payload.
type share struct {
	at     Position
	size   uint32
	change int32
}

type region struct {
	references []reference // in order of offset; some may have fallen to zero
	live       int         // how many have not
	next       int         // after the one that was last searched for
}

type reference struct {
	offset uint32
	count  int32
}

func newSharing(tree *btree.Tree, cacheBytes int64) sharing {
	return sharing{regions: map[Position]*region{}, limit: cacheBytes, pagedOut: tree}
}

func (s *sharing) note(m Message, change int32) {
	if n := len(s.pending); n > 0 && s.pending[n-1].at == m.At {
		s.pending[n-1].change += change
		return
	}
	s.pending = append(s.pending, share{m.At, m.Size, change})
}

// countSharers takes in the pending shares, and counts the payloads that have come or gone.
func (x *Index) countSharers() error {
	s := &x.sharing
	if len(s.pending) == 0 {
		return nil
	}
	err := x.unlocked(func() (err error) {
		for i := 0; i < len(s.pending) && err == nil; i++ {
			s.pending[i].change, err = s.apply(s.pending[i])
		}
		return err
	})
	for _, payload := range s.pending {
		if payload.change != 0 {
			x.usage.add(payload.at.Segment(), int64(payload.change)*int64(payload.size))
		}
	}
	s.pending = s.pending[:0]
	return err
}

// apply returns 1 if the payload has become live, -1 if it has ceased to be, and otherwise 0.
func (s *sharing) apply(change share) (int32, error) {
	if change.change == 0 {
		return 0, nil
	}
	id, offset := change.at>>regionBits, uint32(change.at%(1<<regionBits))
	r, err := s.region(id)
	if err != nil {
		return 0, err
	}
	i, found := r.search(offset)
	if !found {
		s.bytes -= r.size()
		r.references = slices.Insert(r.references, i, reference{offset: offset})
		s.bytes += r.size()
	}
	before := r.references[i].count
	r.references[i].count += change.change
	switch {
	case before == 0:
		r.live++
		return 1, nil
	case r.references[i].count > 0:
		return 0, nil
	}
	r.live--
	if r.live == 0 {
		s.forget(id, r)
	}
	return -1, nil
}

// search returns where an offset is or would be. It is usually the one after the last.
func (r *region) search(offset uint32) (i int, found bool) {
	if r.next < len(r.references) && r.references[r.next].offset == offset {
		i, found = r.next, true
	} else {
		i, found = slices.BinarySearchFunc(r.references, offset, func(r reference, offset uint32) int { return cmp.Compare(r.offset, offset) })
	}
	r.next = i + 1
	return i, found
}

func (r *region) size() int64 { return regionOverhead + referenceSize*int64(cap(r.references)) }

func partKey(region Position, part int) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(region<<regionBits)+uint64(part))
}

// region returns a region, paged in or new.
func (s *sharing) region(id Position) (*region, error) {
	if r := s.regions[id]; r != nil {
		return r, nil
	}
	if s.bytes > s.limit {
		if err := s.pageOut(); err != nil {
			return nil, err
		}
	}
	var r *region
	if n := len(s.spare); n > 0 {
		r, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		r = new(region)
	}
	var err error
	if s.pagedCount > 0 {
		err = s.pageIn(id, r)
	}
	s.regions[id] = r
	s.bytes += r.size()
	return r, err
}

func (s *sharing) forget(id Position, r *region) {
	delete(s.regions, id)
	s.bytes -= r.size()
	if len(s.spare) < maxSpareRegions && cap(r.references) <= partReferences {
		*r = region{references: r.references[:0]}
		s.spare = append(s.spare, r)
	}
}

// pageIn takes a region's parts out of the tree. All but the last are full.
func (s *sharing) pageIn(id Position, r *region) error {
	for part := 0; r.live == part*partReferences; part++ {
		key := partKey(id, part)
		value, found, err := s.pagedOut.Get(key, s.buffer[:0])
		if !found {
			return err
		}
		var offset uint32
		for input := numbers(value); len(input) > 0; r.live++ {
			offset += uint32(input.next())
			r.references = append(r.references, reference{offset, int32(input.next())})
		}
		s.buffer = value
		s.pagedCount--
		if _, err := s.pagedOut.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

// pageOut moves some regions to the tree, in order, so that each of its pages is touched once.
func (s *sharing) pageOut() error {
	const atOnce = 128
	ids := make([]Position, 0, min(len(s.regions), atOnce))
	for id := range s.regions {
		ids = append(ids, id)
		if len(ids) == atOnce {
			break
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		r := s.regions[id]
		live := slices.DeleteFunc(r.references, func(ref reference) bool { return ref.count == 0 })
		for part := 0; len(live) > 0; part++ {
			n := min(len(live), partReferences)
			if err := s.storePart(partKey(id, part), live[:n]); err != nil {
				return err
			}
			live = live[n:]
		}
		s.forget(id, r)
	}
	return nil
}

func (s *sharing) storePart(key []byte, references []reference) error {
	var previous uint32
	s.buffer = s.buffer[:0]
	for _, ref := range references {
		s.buffer = binary.AppendUvarint(binary.AppendUvarint(s.buffer, uint64(ref.offset-previous)), uint64(ref.count))
		previous = ref.offset
	}
	s.pagedCount++
	return s.pagedOut.Put(key, s.buffer)
}
