package light

import "fmt"

// Tally sums up a set of messages in any order. Two differ if a message is
// lost, repeated, cut short or swapped for another.
type Tally struct {
	Count, Bytes int64
	digest       uint64
}

// Add counts one message.
func (t *Tally) Add(size int, stamp uint64) {
	t.Count++
	t.Bytes += int64(size)
	// Mixed, so that losing 2 and 3 while repeating 1 and 4 does not cancel out.
	stamp *= 0x9E3779B97F4A7C15
	t.digest += (stamp ^ stamp>>29) * (stamp | 1)
}

// Merge counts another tally's messages, that many times each.
func (t *Tally) Merge(other Tally, copies int) {
	t.Count += other.Count * int64(copies)
	t.Bytes += other.Bytes * int64(copies)
	t.digest += other.digest * uint64(copies)
}

// Check returns an error unless exactly these messages arrived.
func (t Tally) Check(arrived Tally) error {
	if t == arrived {
		return nil
	}
	return fmt.Errorf("what arrived is not what was published: %d messages of %d bytes (digest %x) for %d of %d (digest %x)",
		arrived.Count, arrived.Bytes, arrived.digest, t.Count, t.Bytes, t.digest)
}
