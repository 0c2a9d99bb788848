package btree

import (
	"math"
	"math/bits"
)

// Room goes back to the volume in groups of this many pages.
const groupPages = 64

type groupID int

func (g groupID) first() pageID { return pageID(g*groupPages) + 1 }

// An allocator hands out the lowest free page, which keeps the used ones together.
type allocator struct {
	groups []group
	lowest groupID   // no group before it has a free page
	unused []groupID // that were seen to hold no page, and still take room on the volume
	count  int
}

type group struct {
	used    uint64 // a bit for each page
	written bool
}

func locate(id pageID) (groupID, uint64) {
	return groupID((id - 1) / groupPages), 1 << ((id - 1) % groupPages)
}

func (a *allocator) take() pageID {
	for int(a.lowest) < len(a.groups) && a.groups[a.lowest].used == math.MaxUint64 {
		a.lowest++
	}
	if int(a.lowest) == len(a.groups) {
		a.groups = append(a.groups, group{})
	}
	g := &a.groups[a.lowest]
	bit := bits.TrailingZeros64(^g.used)
	g.used |= 1 << bit
	a.count++
	return a.lowest.first() + pageID(bit)
}

func (a *allocator) give(id pageID) {
	i, bit := locate(id)
	g := &a.groups[i]
	g.used &^= bit
	a.lowest = min(a.lowest, i)
	a.count--
	if g.used == 0 && g.written {
		a.unused = append(a.unused, i)
	}
}

func (a *allocator) noteWritten(id pageID) {
	i, _ := locate(id)
	a.groups[i].written = true
}

// takeUnused returns a group whose room can be given up. None of its pages is handed out until giveUnused.
func (a *allocator) takeUnused() (groupID, bool) {
	for len(a.unused) > 0 {
		i := a.unused[len(a.unused)-1]
		a.unused = a.unused[:len(a.unused)-1]
		if a.groups[i] == (group{written: true}) {
			a.groups[i] = group{used: math.MaxUint64}
			return i, true
		}
	}
	return 0, false
}

func (a *allocator) giveUnused(i groupID) {
	a.groups[i].used = 0
	a.lowest = min(a.lowest, i)
}
