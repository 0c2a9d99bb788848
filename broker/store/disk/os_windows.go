package disk

import (
	"errors"
	"io"
)

// No broker runs on Windows. The plugin does, and only reads the store's files in a temporary folder.

// Lock implements Dir.
func (OS) Lock() (io.Closer, error) { return nil, errors.ErrUnsupported }

// Space implements Dir.
func (OS) Space() (Space, error) { return Space{}, errors.ErrUnsupported }

func (f osFile) Allocate(offset, length int64) error { return f.grow(offset + length) }

func (osFile) Evict(_, _ int64) {}

func (osFile) Discard(_, _ int64) {}
