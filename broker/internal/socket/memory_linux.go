package socket

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Every TCP socket takes these calls, so their errors are not looked at.

func limitUnsent(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, bytes)
}

func receiveBuffer(fd uintptr) int {
	size, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF)
	return size
}

// setReceiveBuffer asks for half, since the kernel doubles it.
func setReceiveBuffer(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, bytes/2)
}

// letBuffersGrow undoes the side effects of setting a small size. The window would stay small, and one under a segment
// moves only when the sender's timer fires. Before Linux 5.14 the second call fails, and the buffer keeps its size.
func letBuffersGrow(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_WINDOW_CLAMP, UsualReceiveBuffer)
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BUF_LOCK, 0)
}

func buffered(fd uintptr) (unread, unsent int64) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return int64(info[unix.SK_MEMINFO_RMEM_ALLOC]), int64(info[unix.SK_MEMINFO_WMEM_QUEUED]) + int64(info[unix.SK_MEMINFO_FWD_ALLOC])
}

// disconnect connects to no address, which is how Linux is asked to abort a connection.
func disconnect(fd uintptr) {
	none := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, _ = unix.RawSyscall(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&none)), unsafe.Sizeof(none))
}

// writable reports whether the socket has room, or has failed. If not, the kernel tells the poller when it has.
func writable(fd uintptr) bool { return Ready(fd, unix.POLLOUT) }

// Ready polls a socket for events, without waiting.
func Ready(fd uintptr, events int16) bool {
	for {
		// The call is raw because it never waits, so the scheduler need not know of it.
		poll, now := unix.PollFd{Fd: int32(fd), Events: events}, unix.Timespec{}
		n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
		if errno != unix.EINTR {
			return n != 0
		}
	}
}
