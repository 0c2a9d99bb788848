package disk

import "golang.org/x/sys/unix"

// Sync is os.File's own, which on macOS flushes the drive's cache too.

func (f osFile) Allocate(offset, length int64) error { return f.grow(offset + length) }

func (osFile) Evict(_, _ int64) {}

func (osFile) Discard(_, _ int64) {}

func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
