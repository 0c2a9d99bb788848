// Package disk is the narrow file interface under the store, so that tests can
// put a file system that loses power in place of the real one.
package disk

import (
	"errors"
	"io"
)

// ErrLocked reports that another process holds the folder.
var ErrLocked = errors.New("the folder is in use by another process")

// Dir is one flat folder. Changes to its entries are durable only after Sync.
// A full volume is reported as syscall.ENOSPC.
type Dir interface {
	// Path names a file in messages.
	Path(name string) string
	// Lock claims the folder until the result is closed, or returns ErrLocked.
	Lock() (io.Closer, error)
	List() ([]string, error)
	// Create makes an empty file, replacing any of that name.
	Create(name string) (File, error)
	Open(name string) (File, error)
	// Temp makes a file with no name, which is gone when it is closed or the process ends.
	Temp() (TempFile, error)
	Rename(from, to string) error
	Remove(name string) error
	Sync() error
	Space() (Space, error)
}

// File is an open file. Changes to it are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate sets aside room for a range, growing the file with zeros to hold it.
	Allocate(offset, length int64) error
	Truncate(size int64) error
	Sync() error
	// Evict advises the system to drop a range from its cache.
	Evict(offset, length int64)
}

// TempFile is a file whose content never needs to be durable.
type TempFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Discard gives a range's room back to the volume, where the file system can.
	Discard(offset, length int64)
}

// Space describes a volume, in bytes.
type Space struct {
	Free, Total int64
}
