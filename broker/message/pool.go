package message

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Buffers come in four sizes to each doubling, which wastes a fifth at most.
const (
	smallestBuffer = 64
	stepBits       = 2
)

var pools [bits.UintSize << stepBits]sync.Pool

// sizeClass returns the pool for buffers of at least size bytes, and their capacity.
func sizeClass(size int) (class, capacity int) {
	last := uint(max(size, smallestBuffer) - 1)
	shift := bits.Len(last) - stepBits - 1
	steps := int(last >> shift)
	return shift<<stepBits + steps, (steps + 1) << shift
}

func alloc(size int) *Message {
	class, capacity := sizeClass(size)
	m, ok := pools[class].Get().(*Message)
	if !ok {
		m = &Message{data: make([]byte, 0, capacity)}
	}
	return m
}

// Retain adds a reference.
func (m *Message) Retain() *Message {
	m.shares.Add(1)
	return m
}

// Release drops a reference. The last one gives the buffer back.
func (m *Message) Release() {
	// Nobody can race with the only holder, who is thus spared an atomic write.
	if m.shares.Load() != 0 {
		if m.shares.Add(-1) >= 0 {
			return
		}
		m.shares.Store(0)
	}
	if len(m.data) == 0 {
		panic("message released twice")
	}
	class, _ := sizeClass(cap(m.data))
	m.data, m.Ticket = m.data[:0], 0
	pools[class].Put(m)
}

// Footprint is the memory that the message takes.
func (m *Message) Footprint() int64 { return int64(cap(m.data)) + int64(unsafe.Sizeof(*m)) }
