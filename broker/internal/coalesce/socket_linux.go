package coalesce

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Linux, from 4.18 on, wakes a reader when the mark is lowered, which is how a wait ends.
const supported = true

// readable reports whether the socket has reached its mark, or has ended.
func readable(fd uintptr) bool {
	for {
		// The call is raw because it never waits, so the scheduler need not know of it.
		poll, now := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
		n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
		if errno != unix.EINTR {
			return n != 0
		}
	}
}

func setLowWater(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) // Every TCP socket takes it.
}
