package index

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/store/btree"
)

// A block that is paged out is an entry in a B+tree, under its lane's key and its
// own last. In the lane, one stub stands for a whole run of them: all whose last
// is above that of the block before the stub, and at most the stub's own. A stub
// in the middle of a lane may turn out to stand for nothing.
//
// The tree gets a block before the lane gives it up, and loses it only after the
// lane has it back. So a snapshot of the tree that is taken under Index.mu holds
// all that the stubs stand for.

const (
	// maxResidentBlocks keeps a lane's list of blocks cheap to change in the middle.
	maxResidentBlocks = 256

	blockKeySize = 16
	// What a block and a resident lane take in memory, beside their data.
	blockOverhead    = 144
	residentOverhead = 128
	// What a block takes in a checkpoint, beside its data.
	encodedBlockOverhead = 32
)

var errMalformedBlock = errors.New("a block of the index is malformed")

func stub(last uint64) block { return block{last: last, paged: true} }

func blockKey(lane, last uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, blockKeySize), lane), last)
}

func splitBlockKey(key []byte) (lane, last uint64) {
	return binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])
}

// residentLanes lists the lanes with blocks in memory, in the order in which they are to be paged out.
type residentLanes struct {
	oldest, newest *lane
	long           []*lane // that have been seen with too many blocks
	bytes, limit   int64
}

func (r *residentLanes) add(l *lane) {
	l.older, l.newer = r.newest, nil
	if r.newest != nil {
		r.newest.newer = l
	} else {
		r.oldest = l
	}
	r.newest = l
	r.bytes += residentOverhead
}

func (r *residentLanes) remove(l *lane) {
	if l.older != nil {
		l.older.newer = l.newer
	} else {
		r.oldest = l.newer
	}
	if l.newer != nil {
		l.newer.older = l.older
	} else {
		r.newest = l.older
	}
	l.older, l.newer = nil, nil
	r.bytes -= residentOverhead
}

func (r *residentLanes) noteLength(l *lane) {
	if n := len(r.long); len(l.blocks) > maxResidentBlocks && (n == 0 || r.long[n-1] != l) {
		r.long = append(r.long, l)
	}
}

// account counts a block in or out of the sizes of what is in memory and of a checkpoint.
func (x *Index) account(b *block, sign int64) {
	x.resident.bytes += sign * int64(blockOverhead+cap(b.data)+cap(b.notes))
	x.encodedSize += sign * b.encodedSize()
}

func (b *block) encodedSize() int64 {
	if b.paged {
		return 0
	}
	return int64(encodedBlockOverhead + len(b.data) + len(b.notes))
}

func (x *Index) makeResident(l *lane) {
	if l.resident == nil {
		l.resident = new(resident)
		x.resident.add(l)
		x.splice(l, 0, 0, stub(l.last))
	}
}

// evict pages lanes out until what is in memory is within its limits.
func (x *Index) evict() error {
	for n := len(x.resident.long); n > 0; n = len(x.resident.long) {
		l := x.resident.long[n-1]
		x.resident.long = slices.Delete(x.resident.long, n-1, n)
		if l.resident != nil && len(l.blocks) > maxResidentBlocks {
			if err := x.pageOut(l); err != nil {
				return err
			}
		}
	}
	for x.resident.bytes > x.resident.limit {
		if err := x.pageOut(x.resident.oldest); err != nil {
			return err
		}
	}
	return nil
}

func (x *Index) pageOut(l *lane) error {
	l.first, l.last = l.bounds()
	var stored int64
	err := x.unlocked(func() error {
		for _, b := range l.blocks {
			if b.paged {
				continue
			}
			b.last = min(b.last, l.last)
			size, err := x.storeBlock(l.key, b)
			if err != nil {
				return err
			}
			stored += size
		}
		return nil
	})
	if err != nil {
		return err
	}
	x.splice(l, 0, len(l.blocks))
	x.resident.remove(l)
	l.resident = nil
	x.encodedSize += stored
	return nil
}

// storeBlock puts a block in the tree, in parts if it is large, and returns their encodedSize.
func (x *Index) storeBlock(lane uint64, b block) (size int64, err error) {
	x.buffer = b.encode(append(x.buffer[:0], byte(b.used)))
	if blockKeySize+len(x.buffer) <= btree.MaxEntry {
		return b.encodedSize(), x.pagedOut.Put(blockKey(lane, b.last), x.buffer)
	}
	entries := b.unpack(nil)
	for half := range slices.Chunk(entries, (len(entries)+1)/2) {
		part, _ := pack(half)
		partSize, err := x.storeBlock(lane, part)
		if err != nil {
			return 0, err
		}
		size += partSize
	}
	return size, nil
}

// ascender is a btree.Tree or a btree.Snapshot.
type ascender interface {
	Ascend(from []byte, visit func(key, value []byte) bool) error
}

// storedBlocks visits a lane's blocks in the tree whose last is between from and
// to, until visit returns false. A block's bytes are valid only during its visit.
func storedBlocks(tree ascender, lane, from, to uint64, visit func(block) bool) error {
	var malformed error
	err := tree.Ascend(blockKey(lane, from), func(key, value []byte) bool {
		owner, last := splitBlockKey(key)
		if owner != lane || last > to {
			return false
		}
		input := numbers(value[1:])
		var b block
		b, malformed = decodeBlock(&input)
		b.last, b.used = last, int(value[0])
		return malformed == nil && visit(b) && last < to
	})
	return errors.Join(err, malformed)
}

// floor is the lowest seq that block i can hold.
func floor(blocks []block, i int) uint64 {
	if i == 0 {
		return 0
	}
	return blocks[i-1].last + 1
}

// seek returns the first block that can hold seq or anything above it, and pages
// it in. If there is none, it returns the number of blocks.
func (x *Index) seek(l *lane, seq uint64) (int, error) {
	x.makeResident(l)
	for {
		i := search(l.blocks, seq)
		if i == len(l.blocks) || !l.blocks[i].paged {
			return i, nil
		}
		if err := x.pageIn(l, i, seq); err != nil {
			return 0, err
		}
	}
}

// pageIn splits the stub at i around the first block that reaches seq.
func (x *Index) pageIn(l *lane, i int, seq uint64) error {
	low, high := floor(l.blocks, i), l.blocks[i].last
	var b block
	err := x.unlocked(func() error {
		return storedBlocks(x.pagedOut, l.key, max(seq, low), high, func(found block) bool {
			b = found
			b.trim()
			return false
		})
	})
	if err != nil {
		return err
	}
	c := b.cursor()
	found := c.next(0)
	start := seq // Nothing from here on is left to the stub before the block.
	if found {
		start = min(seq, c.Seq)
	}
	if i == 0 {
		low = l.first
	}
	parts := make([]block, 0, 3)
	if start > low {
		parts = append(parts, stub(start-1))
	}
	if !found {
		x.splice(l, i, i+1, parts...)
		return nil
	}
	parts = append(parts, b)
	if b.last < high {
		parts = append(parts, stub(high))
	}
	x.splice(l, i, i+1, parts...)
	x.encodedSize -= b.encodedSize()
	return x.unlocked(func() error {
		_, err := x.pagedOut.Delete(blockKey(l.key, b.last))
		return err
	})
}

// pageInLast pages in the last block of a lane that is not empty.
func (x *Index) pageInLast(l *lane) error {
	for l.lastBlock().paged {
		i := len(l.blocks) - 1
		var key []byte
		err := x.unlocked(func() (err error) {
			key, _, err = x.pagedOut.Floor(blockKey(l.key, l.blocks[i].last))
			return err
		})
		if err != nil {
			return err
		}
		var owner, last uint64
		if key != nil {
			owner, last = splitBlockKey(key)
		}
		if owner != l.key || last < floor(l.blocks, i) {
			x.splice(l, i, i+1)
			continue
		}
		l.blocks[i].last = last
		return x.pageIn(l, i, last)
	}
	return nil
}
