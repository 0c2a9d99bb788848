package index

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

const bucketLoad = 8

var seed = maphash.MakeSeed()

// Metadata is a frozen set of keys and values. Each element is a batch of Set records.
type Metadata [][]byte

// Visit visits every key, in no set order.
func (buckets Metadata) Visit(visit func(key string, value []byte)) {
	var d journal.Decoder
	for _, bucket := range buckets {
		for d.Reset(bucket); d.Next(); {
			visit(string(d.Key), d.Value)
		}
	}
}

// metadata is a hash table whose buckets are replaced, never changed. Unlike
// a map it costs a few bytes an entry over the text itself, and can be frozen
// for a checkpoint by copying only the list of buckets.
type metadata struct {
	buckets      Metadata
	count, bytes int64
}

func (t *metadata) freeze() Metadata { return slices.Clone(t.buckets) }

func (t *metadata) bucket(key []byte) *[]byte {
	return &t.buckets[maphash.Bytes(seed, key)%uint64(len(t.buckets))]
}

func (t *metadata) set(key, value []byte) {
	if t.count >= bucketLoad*int64(len(t.buckets)) {
		t.grow()
	}
	t.unset(key)
	record := journal.Batch{Data: make([]byte, 0, 256)}
	record.Set(string(key), value)
	bucket := t.bucket(key)
	*bucket = slices.Concat(*bucket, record.Data)
	t.count++
	t.bytes += int64(len(record.Data))
}

func (t *metadata) unset(key []byte) {
	if t.count == 0 {
		return
	}
	bucket := t.bucket(key)
	eachRecord(*bucket, func(other []byte, start, end int) bool {
		if !bytes.Equal(other, key) {
			return true
		}
		*bucket = slices.Concat((*bucket)[:start], (*bucket)[end:])
		t.count--
		t.bytes -= int64(end - start)
		return false
	})
}

// grow doubles the table, which splits each bucket in two.
func (t *metadata) grow() {
	old := t.buckets
	t.buckets = make(Metadata, max(2*len(old), 1))
	var low, high []byte
	for i, bucket := range old {
		low, high = low[:0], high[:0]
		eachRecord(bucket, func(key []byte, start, end int) bool {
			if t.bucket(key) == &t.buckets[i] {
				low = append(low, bucket[start:end]...)
			} else {
				high = append(high, bucket[start:end]...)
			}
			return true
		})
		t.buckets[i], t.buckets[i+len(old)], old[i] = slices.Concat(low), slices.Concat(high), nil
	}
}

func eachRecord(bucket []byte, visit func(key []byte, start, end int) bool) {
	var d journal.Decoder
	d.Reset(bucket)
	for start := 0; d.Next(); {
		end := d.ValueOffset() + len(d.Value)
		if !visit(d.Key, start, end) {
			return
		}
		start = end
	}
}
