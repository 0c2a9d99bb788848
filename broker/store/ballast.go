package store

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/warren-mq/warren/broker/store/disk"
)

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// A purpose says how much of the ballast a writer may use up.
type purpose int

const (
	// forMessages is for appends that were on their way when the volume filled. The log is
	// written in order, so nothing can be settled until they are out of the way.
	forMessages purpose = iota
	// forSettling is for appends that store no message.
	forSettling
	// forCompaction leaves room for settling.
	forCompaction
	// forCheckpoint may use it all, since the checkpoint before is removed at once.
	forCheckpoint
)

// The ballast is a file that only takes up room. Freeing room takes some: for the
// acknowledgements, to copy what they leave, and for a checkpoint. So when the volume
// fills, whoever filled it, the ballast is shed and consumers can still drain it.
//
// It is shed only as far as each write needs, or whatever filled the volume would take the rest.
type ballast struct {
	dir         disk.Dir
	segmentSize int64
	pagedBytes  func() int64 // what a start needs for the index's page file

	// These are changed under mu, which is held during I/O, and are read without it.
	size        atomic.Int64
	maintenance atomic.Int64 // what is wanted for compaction and a checkpoint, less what they have taken
	mu          sync.Mutex
}

func (b *ballast) settlingShare() int64 { return b.segmentSize / 4 }

func (b *ballast) wanted() int64 { return b.segmentSize + b.settlingShare() + b.maintenance.Load() }

// missing is the room that is not really free, being owed to the ballast.
func (b *ballast) missing() int64 { return max(b.wanted()-b.size.Load(), 0) }

// available is how much can be shed for a purpose.
func (b *ballast) available(p purpose) int64 {
	var kept int64
	if p == forMessages || p == forSettling {
		kept += b.maintenance.Load()
	}
	if p == forMessages || p == forCompaction {
		kept += b.settlingShare()
	}
	return max(b.size.Load()-kept, 0)
}

// use sheds about size bytes and calls take, which should set that room aside. It
// sheds more for as long as the volume is full, since file systems keep some for themselves.
func (b *ballast) use(p purpose, size int64, take func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; ; size *= 2 {
		shed := min(size, b.available(p))
		if err := b.resize(b.size.Load() - shed); err != nil && !isFull(err) {
			return err
		}
		if p == forCompaction || p == forCheckpoint {
			b.maintenance.Store(max(b.maintenance.Load()-shed, 0))
		}
		if err := take(); !isFull(err) || shed < size {
			return err
		}
	}
}

// refill sets maintenance's share, to which it adds the page file, and takes room for all. It returns ENOSPC while some is lacking.
func (b *ballast) refill(maintenance int64) error {
	maintenance += b.pagedBytes()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.maintenance.Store(maintenance)
	size, wanted, slack := b.size.Load(), b.wanted(), b.segmentSize/8
	if size >= wanted && size <= wanted+2*slack {
		return nil
	}
	space, err := b.dir.Space()
	if err != nil {
		return err
	}
	// All that is free is taken, or each round of freeing would lose some to whatever
	// filled the volume. A file system may refuse the last of it, so then less is tried.
	growth := min(wanted+slack-size, space.Free)
	err = b.resize(size + growth)
	for left := int64(4 << 10); isFull(err) && left < growth; left *= 4 {
		err = b.resize(size + growth - left)
	}
	if err == nil && b.size.Load() < wanted {
		return syscall.ENOSPC
	}
	return err
}

func (b *ballast) resize(size int64) error {
	before := b.size.Load()
	if size == before {
		return nil
	}
	open := b.dir.Open
	if before == 0 {
		open = b.dir.Create
	}
	file, err := open(ballastName)
	if errors.Is(err, fs.ErrNotExist) {
		b.size.Store(0) // Someone deleted it.
		return errors.Join(syscall.ENOSPC, err)
	} else if err != nil {
		return err
	}
	if size < before {
		err = file.Truncate(size)
	} else if err = file.Allocate(before, size-before); err != nil {
		err = errors.Join(err, file.Truncate(before))
	}
	if err == nil {
		b.size.Store(size)
	}
	return errors.Join(err, file.Close())
}
