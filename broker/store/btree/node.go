package btree

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// A node is the content of a page: a header, then the offset of each entry in
// order of key, then free room, and then the entries.
//
//	header  checksum (4) | entries (2) | offset of the lowest entry (2) | wasted bytes (2) | height (2) | generation (8)
//	entry   key length (2) | value length (2) | key | value
//
// A leaf has height zero. In any other node a value is the number of the child
// that holds the keys from the entry's on, and the first key stands for the lowest possible.
type node [PageSize]byte

const (
	checksumSize = 4
	countAt      = 4
	lowestAt     = 6
	wastedAt     = 8
	heightAt     = 10
	generationAt = 12
	headerSize   = 20

	entryHeaderSize = 4
	offsetSize      = 2
)

var le = binary.LittleEndian

func (n *node) field(at int) int       { return int(le.Uint16(n[at:])) }
func (n *node) setField(at, value int) { le.PutUint16(n[at:], uint16(value)) }

func (n *node) count() int         { return n.field(countAt) }
func (n *node) height() int        { return n.field(heightAt) }
func (n *node) generation() uint64 { return le.Uint64(n[generationAt:]) }

func (n *node) setGeneration(generation uint64) { le.PutUint64(n[generationAt:], generation) }

// clear removes every entry.
func (n *node) clear() {
	n.setField(countAt, 0)
	n.setField(lowestAt, PageSize)
	n.setField(wastedAt, 0)
}

func (n *node) entry(i int) (key, value []byte) {
	at := n.field(headerSize + i*offsetSize)
	keyAt := at + entryHeaderSize
	valueAt := keyAt + n.field(at)
	end := valueAt + n.field(at+2)
	return n[keyAt:valueAt:valueAt], n[valueAt:end:end]
}

func (n *node) key(i int) []byte {
	key, _ := n.entry(i)
	return key
}

func (n *node) value(i int) []byte {
	_, value := n.entry(i)
	return value
}

func (n *node) child(i int) pageID { return pageID(le.Uint32(n.value(i))) }

// search returns the first entry of a leaf whose key is at least key.
func (n *node) search(key []byte) (i int, found bool) {
	i = sort.Search(n.count(), func(i int) bool { return bytes.Compare(n.key(i), key) >= 0 })
	return i, i < n.count() && bytes.Equal(n.key(i), key)
}

// route returns the entry whose child covers key.
func (n *node) route(key []byte) int {
	return sort.Search(n.count()-1, func(i int) bool { return bytes.Compare(n.key(i+1), key) > 0 })
}

func entrySize(key, value []byte) int { return offsetSize + entryHeaderSize + len(key) + len(value) }

// insert puts an entry before entry i, and reports whether there was room.
func (n *node) insert(i int, key, value []byte) bool {
	size, offsetsEnd := entrySize(key, value), headerSize+n.count()*offsetSize
	if room := n.field(lowestAt) - offsetsEnd; room < size {
		if room+n.field(wastedAt) < size {
			return false
		}
		n.defragment()
	}
	at := n.field(lowestAt) - (size - offsetSize)
	n.setField(at, len(key))
	n.setField(at+2, len(value))
	copy(n[at+entryHeaderSize:], key)
	copy(n[at+entryHeaderSize+len(key):], value)
	offsetAt := headerSize + i*offsetSize
	copy(n[offsetAt+offsetSize:], n[offsetAt:offsetsEnd])
	n.setField(offsetAt, at)
	n.setField(lowestAt, at)
	n.setField(countAt, n.count()+1)
	return true
}

func (n *node) remove(i int) {
	n.setField(wastedAt, n.field(wastedAt)+entrySize(n.entry(i))-offsetSize)
	offsetAt := headerSize + i*offsetSize
	copy(n[offsetAt:], n[offsetAt+offsetSize:headerSize+n.count()*offsetSize])
	n.setField(countAt, n.count()-1)
}

func (n *node) defragment() {
	old := *n
	n.clear()
	for i := range old.count() {
		key, value := old.entry(i)
		n.insert(i, key, value)
	}
}

// split is insert for a node with no room. It moves the later entries to right, which is empty.
func (n *node) split(right *node, i int, key, value []byte) {
	if i == n.count() { // Keys that arrive in order leave full pages behind them.
		right.insert(0, key, value)
		return
	}
	old := *n
	n.clear()
	target := n
	for j, used := 0, 0; j <= old.count(); j++ {
		k, v := key, value
		if j < i {
			k, v = old.entry(j)
		} else if j > i {
			k, v = old.entry(j - 1)
		}
		// No entry is over a third of a page, so both sides have room.
		if used >= (PageSize-headerSize)/2 {
			target = right
		}
		target.insert(target.count(), k, v)
		used += entrySize(k, v)
	}
}
