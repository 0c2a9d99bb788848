package node

import (
	"fmt"
	"net"
	"syscall"
)

// checkFilesLeft keeps AMQP clients out of the last quarter of the process's open files,
// since a store that cannot open its next segment must end the process.
// The system gives out the lowest free descriptor, so a socket's own says how many are in use.
func checkFilesLeft(conn net.Conn) (err error) {
	socket, ok := conn.(syscall.Conn)
	var limit syscall.Rlimit
	if !ok || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Control(func(descriptor uintptr) { // a closed socket fails its first read
		if uint64(descriptor) >= limit.Cur/4*3 {
			err = fmt.Errorf("too many connections for the broker's limit of %d open files", limit.Cur)
		}
	})
	return err
}
