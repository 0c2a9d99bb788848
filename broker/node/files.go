package node

import (
	"fmt"
	"log/slog"
	"net"
	"syscall"

	"github.com/warren-mq/warren/broker/internal/socket"
)

// fileShare is the part of the process's open files, in sixteenths, beyond which a kind
// of connection is not taken. The last sixteenth is the store's alone, since a store that
// cannot open its next segment must end the process.
type fileShare uint64

const (
	// spoolShare is where slow consumers' messages no longer wait in files.
	spoolShare fileShare = 10
	// amqpShare is where AMQP clients are refused, with the reason.
	amqpShare fileShare = 12
	// clientShare is where a client's socket is closed unread, whatever its protocol.
	clientShare fileShare = 14
	// systemShare is the same for peers, health probes and scrapes.
	systemShare fileShare = 15
)

// fileLimit is how many files the process may have open.
func fileLimit() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for a bad argument.
	return limit.Cur
}

// checkFilesLeft refuses a socket that is beyond a share of the open files.
func checkFilesLeft(conn net.Conn, share fileShare) error {
	if bare, ok := conn.(syscall.Conn); ok {
		return share.check(bare)
	}
	return nil
}

// check refuses a file that is beyond the share. The system gives out the
// lowest free descriptor, so a file's own says that so many are in use.
func (share fileShare) check(file syscall.Conn) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	limit := fileLimit()
	_ = raw.Control(func(descriptor uintptr) { // A closed socket fails its first read.
		if uint64(descriptor) >= limit/16*uint64(share) {
			err = fmt.Errorf("too many connections for the broker's limit of %d open files", limit)
		}
	})
	return err
}

// reservingListener closes the connections that are beyond its share of the open files.
type reservingListener struct {
	net.Listener
	share  fileShare
	logger *slog.Logger
}

func (l reservingListener) Accept() (net.Conn, error) {
	for warned := false; ; warned = true {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		err = checkFilesLeft(conn, l.share)
		if err == nil {
			return socket.Wrap(conn), nil
		}
		_ = conn.Close()
		if !warned {
			l.logger.Warn("refusing connections", "address", l.Addr().String(), "error", err)
		}
	}
}
