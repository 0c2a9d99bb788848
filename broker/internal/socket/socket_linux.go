package socket

import (
	"syscall"
	"unsafe"
)

type vector = syscall.Iovec

const maxVectors = 256

func read(fd uintptr, p []byte) (int, syscall.Errno) {
	return call(syscall.SYS_READ, fd, unsafe.Pointer(&p[0]), min(len(p), maxBytes))
}

func (t *transfer) writev(fd uintptr, room int) (int, syscall.Errno) {
	vectors := t.vectors[:0]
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
