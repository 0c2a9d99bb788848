package journal

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strconv"
)

// Digest stands for a message's deduplication id.
type Digest [16]byte

// IDKind says how long a queue remembers an id.
type IDKind uint8

// The kinds of id.
const (
	SeenID IDKind = iota // until a time
	HeldID               // while its message is in the queue
)

// An id is stored by a Set record. Its key is the prefix of its kind, the queue's
// number, a slash and the digest in base64. Its value is 8 big-endian bytes, and
// for a HeldID one more with the priority. All this is part of the on-disk format.
var idPrefixes = [...]string{SeenID: "seen/", HeldID: "claim/"}

// maxIDKey is the length of the longest key of an id.
const maxIDKey = len("claim/18446744073709551615/") + 22

// IDSet names the ids of one kind that one queue has.
type IDSet struct {
	Queue uint64
	Kind  IDKind
}

// ID is a stored id.
type ID struct {
	Digest Digest
	// Value is when to forget a SeenID, in Unix milliseconds, or the number of a HeldID's message.
	Value    uint64
	Priority uint8 // of a HeldID's message
}

// IDSetInfo sums up a set of ids.
type IDSetInfo struct {
	IDSet
	Count int64
	// Highest is at least the highest Value in the set.
	Highest uint64
}

// IDReader reads stored ids. It waits for the disk, as a Reader does.
type IDReader interface {
	// FindIDs visits those of the digests that are in the set, in no set order, each with its place in the list.
	FindIDs(set IDSet, digests []Digest, visit func(i int, id ID)) error
	// ScanIDs visits a set in order of digest, from that one on, until visit returns false.
	ScanIDs(set IDSet, from Digest, visit func(ID) bool) error
}

// SetID stores an id, or replaces it.
func (b *Batch) SetID(set IDSet, id ID) {
	b.addIDKey(KindSet, set, id.Digest[:])
	if set.Kind == HeldID {
		b.Data = append(binary.BigEndian.AppendUint64(append(b.Data, 9), id.Value), id.Priority)
	} else {
		b.Data = binary.BigEndian.AppendUint64(append(b.Data, 8), id.Value)
	}
}

// UnsetID removes an id, if it is there.
func (b *Batch) UnsetID(set IDSet, digest Digest) { b.addIDKey(KindUnset, set, digest[:]) }

// DropIDs removes a whole set, as an Unset of its key with no digest. In the log it needs Level2.
func (b *Batch) DropIDs(set IDSet) { b.addIDKey(KindUnset, set, nil) }

func (b *Batch) addIDKey(kind byte, set IDSet, digest []byte) {
	var buffer [maxIDKey]byte
	key := strconv.AppendUint(append(buffer[:0], idPrefixes[set.Kind]...), set.Queue, 10)
	key = base64.RawURLEncoding.AppendEncode(append(key, '/'), digest)
	b.Data = append(append(b.Data, kind, byte(len(key))), key...)
}

// IDRecord is a Set or an Unset that concerns ids.
type IDRecord struct {
	Set IDSet
	ID
	// Whole says that it is a DropIDs.
	Whole bool
}

// ID reads a Set or an Unset as a record about ids. It reports false for any other key.
func (r *Record) ID() (record IDRecord, ok bool) {
	rest, ok := bytes.CutPrefix(r.Key, []byte(idPrefixes[SeenID]))
	size := 8
	if !ok {
		record.Set.Kind, size = HeldID, 9
		rest, ok = bytes.CutPrefix(r.Key, []byte(idPrefixes[HeldID]))
	}
	number, encoded, cut := bytes.Cut(rest, []byte("/"))
	if !ok || !cut {
		return record, false
	}
	var err error
	record.Set.Queue, err = strconv.ParseUint(string(number), 10, 64)
	if err != nil {
		return record, false
	}
	if r.Kind == KindUnset && len(encoded) == 0 {
		record.Whole = true
		return record, true
	}
	if len(encoded) != base64.RawURLEncoding.EncodedLen(len(record.Digest)) {
		return record, false
	}
	_, err = base64.RawURLEncoding.Decode(record.Digest[:], encoded)
	if err != nil || r.Kind == KindUnset {
		return record, err == nil
	}
	if len(r.Value) != size {
		return record, false
	}
	record.Value = binary.BigEndian.Uint64(r.Value)
	if record.Set.Kind == HeldID {
		record.Priority = r.Value[8]
	}
	return record, true
}
