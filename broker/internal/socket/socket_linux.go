package socket

import (
	"syscall"
	"unsafe"
)

type vector = syscall.Iovec

// These bound one call, since nothing can preempt it.
const (
	maxVectors = 256
	maxBytes   = 512 << 10
)

func read(fd uintptr, p []byte) (int, syscall.Errno) {
	return call(syscall.SYS_READ, fd, unsafe.Pointer(&p[0]), min(len(p), maxBytes))
}

func (t *transfer) writev(fd uintptr) (int, syscall.Errno) {
	vectors, room := t.vectors[:0], maxBytes
	for _, part := range t.parts[:min(len(t.parts), maxVectors)] {
		if size := min(len(part), room); size > 0 {
			v := vector{Base: &part[0]}
			v.SetLen(size)
			vectors, room = append(vectors, v), room-size
		}
	}
	t.vectors = vectors
	defer clear(vectors)
	return call(syscall.SYS_WRITEV, fd, unsafe.Pointer(&vectors[0]), len(vectors))
}

func call(trap, fd uintptr, data unsafe.Pointer, length int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(data), uintptr(length))
		if errno == 0 {
			return int(n), 0
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}
