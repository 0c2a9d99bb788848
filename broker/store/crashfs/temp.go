package crashfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/warren-mq/warren/broker/store/disk"
)

// A tempFile takes room on the volume, and is in no copy of it. It reads back
// only what one call wrote, which is how pages are used.
type tempFile struct {
	fs      *FS
	extents map[int64][]byte // nil once it is closed
}

// Temp implements disk.Dir.
func (f *FS) Temp() (disk.TempFile, error) {
	return &tempFile{fs: f, extents: map[int64][]byte{}}, nil
}

func (f *tempFile) WriteAt(data []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	growth := int64(len(data) - len(f.extents[offset]))
	if f.extents == nil {
		return 0, fs.ErrClosed
	}
	if growth > 0 && f.fs.used+growth > f.fs.capacity {
		return 0, syscall.ENOSPC
	}
	f.extents[offset] = slices.Clone(data)
	f.fs.used += growth
	return len(data), nil
}

func (f *tempFile) ReadAt(buffer []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := copy(buffer, f.extents[offset])
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}

func (f *tempFile) Discard(offset, length int64) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	for at, data := range f.extents {
		if at >= offset && at-offset < length {
			f.fs.used -= int64(len(data))
			delete(f.extents, at)
		}
	}
}

func (f *tempFile) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	for _, data := range f.extents {
		f.fs.used -= int64(len(data))
	}
	f.extents = nil
	return nil
}
