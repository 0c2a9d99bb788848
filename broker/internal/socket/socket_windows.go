package socket

import "syscall"

// No broker runs on Windows, but the plugin imports packages that use this one.

type vector struct{}

func read(uintptr, []byte) (int, syscall.Errno) { return 0, syscall.ENOSYS }

func (*transfer) writev(uintptr, int) (int, syscall.Errno) { return 0, syscall.ENOSYS }
