package index

// recordOverhead is the most that a record takes around a payload. Counting it
// means that a file of nothing but survivors never looks worth compacting again.
const recordOverhead = 32

// Totals sums up an Index.
type Totals struct {
	Messages int64
	// LiveBytes is about what the live messages would take if copied to a new file.
	LiveBytes int64
	// EncodedSize is about what a View would take to write, and no less.
	EncodedSize int64
	// PagedBytes is about what the temporary file takes.
	PagedBytes int64
}

// Totals does no I/O.
func (x *Index) Totals() Totals {
	x.mu.RLock()
	defer x.mu.RUnlock()
	cached, paged := x.pager.Usage()
	return Totals{PagedBytes: max(paged-cached, 0), Messages: x.count, LiveBytes: x.usage.total, EncodedSize: x.viewSize()}
}

// viewSize allows for the framing of each chunk, and for the metadata being written twice.
func (x *Index) viewSize() int64 {
	size := x.encodedSize + 2*x.metadata.bytes + x.IDs.EncodedSize()
	return size + size/512
}

// LiveIn is the part of LiveBytes in one segment. It is zero only if nothing there is live.
func (x *Index) LiveIn(segment uint32) int64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.usage.in(segment)
}

// charge counts a message in or out of its lane and its segment.
func (x *Index) charge(l *lane, m Message, sign int64) {
	size := int64(m.Size)
	l.count += sign
	l.unshared += sign * (size + recordOverhead)
	if m.Sharers == 0 {
		l.bytes += sign * (size + recordOverhead)
		x.usage.add(m.At.Segment(), sign*(size+recordOverhead))
		return
	}
	l.bytes += sign * (size/(int64(m.Sharers)+1) + recordOverhead)
	x.usage.add(m.At.Segment(), sign*recordOverhead)
	x.sharing.note(m, int32(sign))
}

// usage counts the live bytes of each segment. Changes come in runs, so those
// to the latest segment are held back from the map.
type usage struct {
	bySegment map[uint32]int64
	latest    uint32
	pending   int64
	total     int64
}

func (u *usage) add(segment uint32, bytes int64) {
	if segment != u.latest {
		u.flush()
		u.latest = segment
	}
	u.pending += bytes
	u.total += bytes
}

func (u *usage) flush() {
	if u.bySegment == nil {
		u.bySegment = map[uint32]int64{}
	}
	if live := u.in(u.latest); live == 0 {
		delete(u.bySegment, u.latest)
	} else {
		u.bySegment[u.latest] = live
	}
	u.pending = 0
}

func (u *usage) in(segment uint32) int64 {
	if segment == u.latest {
		return u.bySegment[segment] + u.pending
	}
	return u.bySegment[segment]
}
