package socket

import (
	"errors"
	"syscall"
)

// macOS has no stable interface of raw system calls, so these are the ordinary ones.

type vector struct{}

func read(fd uintptr, p []byte) (int, syscall.Errno) { return call(syscall.Read, fd, p) }

func (t *transfer) writev(fd uintptr, _ int) (int, syscall.Errno) {
	return call(syscall.Write, fd, t.parts[0])
}

func call(transfer func(fd int, p []byte) (int, error), fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, err := transfer(int(fd), p)
		if errno, _ := errors.AsType[syscall.Errno](err); errno != syscall.EINTR {
			return max(n, 0), errno
		}
	}
}
