// Package buffers lends byte slices whose sizes are powers of two. Reusing them keeps
// the garbage collector's work independent of the number of bytes that pass through the broker.
package buffers

import (
	"math/bits"
	"sync"
)

const (
	smallestClass = 9  // 512 B
	largestClass  = 23 // 8 MiB
	// Largest is the size beyond which buffers are not reused.
	Largest = 1 << largestClass
)

var pools [largestClass + 1]sync.Pool

// Take returns an empty buffer with room for size bytes.
func Take(size int) []byte {
	class := bits.Len(uint(max(size, 1<<smallestClass) - 1))
	if class > largestClass {
		return make([]byte, 0, size)
	}
	if buffer, ok := pools[class].Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 0, 1<<class)
}

// Recycle takes a buffer to which nothing else refers.
func Recycle(buffer []byte) {
	class := bits.Len(uint(cap(buffer))) - 1
	if class >= smallestClass && class <= largestClass {
		empty := buffer[:0]
		pools[class].Put(&empty)
	}
}

// Grow is slices.Grow, and recycles the buffer that it replaces.
func Grow(buffer []byte, room int) []byte {
	if cap(buffer)-len(buffer) >= room {
		return buffer
	}
	grown := append(Take(len(buffer)+room), buffer...)
	Recycle(buffer)
	return grown
}
