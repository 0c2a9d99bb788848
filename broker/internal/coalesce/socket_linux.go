package coalesce

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Linux, from 4.18 on, wakes a reader when the mark is lowered, which is how a wait ends.
const supported = true

// readable reports whether the socket has reached its mark, or has ended.
func readable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n != 0
		}
	}
}

func setLowWater(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) // Every TCP socket takes it.
}
