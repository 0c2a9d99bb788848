package index

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/warren-mq/warren/broker/journal"
)

// Digests are random, so each lookup or insert in a large tree costs a page that is in no
// cache. Nearly all are for ids that are new. So, as far as memory allows, a large set has
// Bloom filters that answer such lookups, and buffers that gather such inserts by page.
// Both are kept by bucket, so that no flush or rebuild holds the writer up for long.

const (
	// smallSet is how many ids a set has before it gets buckets.
	smallSet    = 8192
	bucketCount = 256

	// A filter is built for idsPerWord ids in each word, and built again once it has had maxIDsPerWord.
	idsPerWord     = 2
	maxIDsPerWord  = 8
	maxFilterWords = 4096
	maxBuffered    = 512
)

// idBuckets divides a set by the first byte of the digest.
type idBuckets [bucketCount]idBucket

type idBucket struct {
	// filter covers the bucket's ids, in the tree or the buffer. If it is nil, nothing is buffered.
	filter idFilter
	// buffer has ids that are not in the tree, in no order. It never grows past its capacity.
	buffer []journal.ID
	// untilRebuild counts down the inserts before the filter is built again.
	untilRebuild int
}

// idFilter is a Bloom filter that keeps all of a digest's bits in one word. Its length is a power of two.
type idFilter []uint64

func filterHash(digest *journal.Digest) uint64 { return binary.LittleEndian.Uint64(digest[8:]) }

func (f idFilter) bits(hash uint64) (word *uint64, mask uint64) {
	mask = 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
	return &f[hash>>24&uint64(len(f)-1)], mask
}

func (f idFilter) add(hash uint64) {
	word, mask := f.bits(hash)
	*word |= mask
}

func (f idFilter) mayHave(hash uint64) bool {
	word, mask := f.bits(hash)
	return *word&mask == mask
}

func compareDigests(a, b *journal.Digest) int {
	if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(binary.BigEndian.Uint64(a[8:]), binary.BigEndian.Uint64(b[8:]))
}

func byDigest(a, b journal.ID) int { return compareDigests(&a.Digest, &b.Digest) }

// bufferSize is how many ids are buffered beside a filter of that many words. A bucket with more pages needs more.
func bufferSize(words int) int { return min(words, maxBuffered/2+words*maxBuffered/2/maxFilterWords) }

// bucketMemory is what a filter of that many words takes, with its buffer.
func bucketMemory(words int) int64 {
	return int64(8*words + bufferSize(words)*int(unsafe.Sizeof(journal.ID{})))
}

// place says where an id is.
type place uint8

const (
	nowhere place = iota
	inBuffer
	perhapsInTree
)

// locate finds what memory knows of a digest. The buckets may be nil.
func (buckets *idBuckets) locate(digest *journal.Digest) (journal.ID, place) {
	if buckets == nil || buckets[digest[0]].filter == nil {
		return journal.ID{}, perhapsInTree
	}
	b := &buckets[digest[0]]
	if !b.filter.mayHave(filterHash(digest)) {
		return journal.ID{}, nowhere
	}
	if i := b.search(digest); i >= 0 {
		return b.buffer[i], inBuffer
	}
	return journal.ID{}, perhapsInTree
}

// search returns a digest's place in the buffer, or -1.
func (b *idBucket) search(digest *journal.Digest) int {
	hash := filterHash(digest)
	for i := range b.buffer {
		if other := &b.buffer[i].Digest; filterHash(other) == hash && *other == *digest {
			return i
		}
	}
	return -1
}

// bucketFor returns the bucket that an insert goes to, with room in its buffer, or nil if the set has none.
func (t *IDs) bucketFor(set *idSet, digest journal.Digest) (*idBucket, error) {
	if set.buckets == nil {
		size := int64(unsafe.Sizeof(idBuckets{}))
		if set.count < smallSet || t.spare < size+bucketCount*bucketMemory(smallSet/bucketCount) {
			return nil, nil //nolint:nilnil // a small set has no buckets, and that is no error
		}
		t.spare -= size
		t.mu.Lock()
		set.buckets = new(idBuckets)
		t.mu.Unlock()
	}
	b := &set.buckets[digest[0]]
	b.untilRebuild--
	switch {
	case b.untilRebuild < 0:
		return b, t.rebuild(set, digest[0])
	case b.filter != nil && len(b.buffer) == cap(b.buffer):
		return b, t.flush(set, b)
	}
	return b, nil
}

// putFiltered is put for a bucket that has a filter.
func (t *IDs) putFiltered(set *idSet, b *idBucket, id *journal.ID) error {
	hash, at := filterHash(&id.Digest), -1
	var stored bool
	if b.filter.mayHave(hash) {
		at = b.search(&id.Digest)
		var (
			value [idValueSize]byte
			err   error
		)
		_, stored, err = set.tree.Get(id.Digest[:], value[:0])
		if err == nil && stored {
			err = set.store(id)
		}
		if err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	set.highest = max(set.highest, id.Value)
	if at >= 0 {
		b.buffer[at] = *id
	} else if !stored {
		b.filter.add(hash)
		b.buffer = append(b.buffer, *id)
		set.count++
		t.count++
	}
	return nil
}

// removeBuffered reports whether the id was in a buffer.
func (t *IDs) removeBuffered(set *idSet, digest journal.Digest) bool {
	if set.buckets == nil {
		return false
	}
	b := &set.buckets[digest[0]]
	i, last := b.search(&digest), len(b.buffer)-1
	if i < 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	b.buffer[i], b.buffer = b.buffer[last], b.buffer[:last]
	return true
}

// flush moves a bucket's buffer to the tree.
func (t *IDs) flush(set *idSet, b *idBucket) error {
	var room [maxBuffered]journal.ID
	sorted := append(room[:0], b.buffer...)
	slices.SortFunc(sorted, byDigest)
	for i := range sorted {
		if err := set.store(&sorted[i]); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	b.buffer = b.buffer[:0]
	return nil
}

// rebuild gives a bucket a filter that suits the ids it has now, or none if they are too many for the memory.
func (t *IDs) rebuild(set *idSet, number uint8) error {
	b := &set.buckets[number]
	if err := t.flush(set, b); err != nil {
		return err
	}
	// A filter is worth building only if it can take a third as many again.
	const fullest = maxIDsPerWord * 3 / 4
	var hashes []uint64
	err := set.tree.Ascend([]byte{number}, func(digest, _ []byte) bool {
		if digest[0] == number {
			hashes = append(hashes, filterHash((*journal.Digest)(digest)))
		}
		return digest[0] == number && len(hashes) <= fullest*maxFilterWords
	})
	if err != nil {
		return err
	}
	t.spare += bucketMemory(len(b.filter))
	words := min(1<<bits.Len(uint(max(len(hashes), smallSet/bucketCount)/idsPerWord)), maxFilterWords)
	// The buckets that are rebuilt next must find some memory too.
	for words > 0 && (bucketMemory(words)-bucketMemory(len(b.filter)))*bucketCount/8 > t.spare {
		words /= 2
	}
	next := idBucket{untilRebuild: len(hashes) + smallSet/bucketCount}
	if words > 0 && len(hashes) <= fullest*words && bucketMemory(words) <= t.spare {
		t.spare -= bucketMemory(words)
		next = idBucket{make(idFilter, words), make([]journal.ID, 0, bufferSize(words)), maxIDsPerWord*words - len(hashes)}
		for _, hash := range hashes {
			next.filter.add(hash)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	*b = next
	return nil
}

// dissolveBuckets gives back the memory of a set that has become small.
func (t *IDs) dissolveBuckets(set *idSet) error {
	for i := range set.buckets {
		if err := t.flush(set, &set.buckets[i]); err != nil {
			return err
		}
	}
	t.dropBuckets(set)
	return nil
}

func (t *IDs) dropBuckets(set *idSet) {
	if set.buckets == nil {
		return
	}
	t.spare += int64(unsafe.Sizeof(idBuckets{}))
	for i := range set.buckets {
		t.spare += bucketMemory(len(set.buckets[i].filter))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	set.buckets = nil
}
