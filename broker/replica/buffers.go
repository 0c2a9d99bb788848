package replica

import (
	"math/bits"
	"sync"
)

// Entries are kept in buffers whose sizes are powers of two. Reusing them keeps
// the garbage collector's work independent of the number of bytes logged.
const (
	smallestBufferClass = 9  // 512 B
	largestBufferClass  = 23 // 8 MiB
)

var bufferPools [largestBufferClass + 1]sync.Pool

// takeBuffer returns an empty buffer with room for size bytes.
func takeBuffer(size int) []byte {
	class := bits.Len(uint(max(size, 1<<smallestBufferClass) - 1))
	if class > largestBufferClass {
		return make([]byte, 0, size)
	}
	if buffer, ok := bufferPools[class].Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 0, 1<<class)
}

// recycleBuffer takes a buffer to which nothing else refers.
func recycleBuffer(buffer []byte) {
	class := bits.Len(uint(cap(buffer))) - 1
	if class >= smallestBufferClass && class <= largestBufferClass {
		buffer = buffer[:0]
		bufferPools[class].Put(&buffer)
	}
}
