package store

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"

	"github.com/warren-mq/warren/broker/store/disk"
)

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// The ballast is a file that only takes up room. Freeing room takes some: for
// the acknowledgements, and then for a checkpoint. So when the volume fills,
// whoever filled it, the ballast is shed and consumers can still drain it.
type ballast struct {
	dir disk.Dir

	mu                     sync.Mutex
	size                   int64
	forMaintenance, forLog int64 // the log may not take maintenance's share
}

func (b *ballast) held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// missing is the room that is not really free, being owed to the ballast.
func (b *ballast) missing() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(b.forMaintenance+b.forLog-b.size, 0)
}

// shedForLog and shedAll report whether they freed anything.
func (b *ballast) shedForLog() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size > b.forMaintenance && b.resize(b.forMaintenance) == nil
}

func (b *ballast) shedAll() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size > 0 && b.resize(0) == nil
}

// refill sets the shares, and takes room for them. It returns ENOSPC while some is lacking.
func (b *ballast) refill(forMaintenance, forLog int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forMaintenance, b.forLog = forMaintenance, forLog
	wanted := forMaintenance + forLog
	if b.size >= wanted && b.size <= wanted+forLog {
		return nil
	}
	space, err := b.dir.Space()
	if err != nil {
		return err
	}
	// The log's share is as good free as held, and it may be needed now.
	size := min(wanted+forLog/2, max(b.size, b.size+space.Free-forLog))
	if err := b.resize(size); err != nil || size >= wanted {
		return err
	}
	return syscall.ENOSPC
}

func (b *ballast) resize(size int64) error {
	if size == b.size {
		return nil
	}
	open := b.dir.Open
	if b.size == 0 {
		open = b.dir.Create
	}
	file, err := open(ballastName)
	if errors.Is(err, fs.ErrNotExist) {
		b.size = 0 // someone deleted it
		return errors.Join(syscall.ENOSPC, err)
	} else if err != nil {
		return err
	}
	if size < b.size {
		err = file.Truncate(size)
	} else if err = file.Allocate(b.size, size-b.size); err != nil {
		err = errors.Join(err, file.Truncate(b.size))
	}
	if err == nil {
		b.size = size
	}
	return errors.Join(err, file.Close())
}
