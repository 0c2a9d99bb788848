package amqp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/warren-mq/warren/broker/budget"
)

// SpoolConfig says where large messages may wait for slow clients. With no Dir they wait in memory.
type SpoolConfig struct {
	Dir string
	// Room is how many more bytes the volume can spare.
	Room func() int64
	// CheckFile refuses a new file if the process can spare no more.
	CheckFile func(syscall.Conn) error
}

// spools are files with no name, so that nothing is left of them after a crash.
type spools struct {
	config SpoolConfig

	mu   sync.Mutex
	held map[*budget.Account]int64
}

// spool is bytes that wait on disk for one client.
type spool struct {
	*os.File
	release func()
}

func (s *spool) close() {
	_ = s.Close() // It has been read, or never will be.
	s.release()
}

var errNoRoomToSpool = errors.New("the disk has no room to spare")

// take lets an account hold no more than is still free, so that the heaviest leaves as much again for the others.
func (s *spools) take(account *budget.Account, size int64) bool {
	room := s.config.Room()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[account]+size > room {
		return false
	}
	s.held[account] += size
	return true
}

func (s *spools) giveBack(account *budget.Account, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[account] -= size
	if s.held[account] == 0 {
		delete(s.held, account)
	}
}

// write copies the parts to a spool that is ready to be read.
func (s *spools) write(account *budget.Account, parts net.Buffers) (*spool, error) {
	var size int64
	for _, part := range parts {
		size += int64(len(part))
	}
	if !s.take(account, size) {
		return nil, errNoRoomToSpool
	}
	written := &spool{release: func() { s.giveBack(account, size) }}
	if err := written.fill(s.config, parts); err != nil {
		written.close()
		return nil, err
	}
	return written, nil
}

func (s *spool) fill(config SpoolConfig, parts net.Buffers) (err error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return err
	}
	s.File, err = os.CreateTemp(config.Dir, "")
	if err != nil {
		return err
	}
	if err := os.Remove(s.Name()); err != nil {
		return err
	}
	if err := config.CheckFile(s.File); err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := s.Write(part); err != nil {
			return err
		}
	}
	_, err = s.Seek(0, io.SeekStart)
	return err
}
