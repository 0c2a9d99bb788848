package coalesce

import (
	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/broker/internal/socket"
)

// Linux, from 4.18 on, wakes a reader when the mark is lowered, which is how a wait ends.
const supported = true

// readable reports whether the socket has reached its mark, or has ended.
func readable(fd uintptr) bool { return socket.Ready(fd, unix.POLLIN) }

func setLowWater(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) // Every TCP socket takes it.
}
