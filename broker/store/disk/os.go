package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OS is a folder on the real file system.
type OS string

// Make creates a folder and its parents, durably, unless it exists.
func Make(path string) (OS, error) {
	path = filepath.Clean(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return OS(path), err
	}
	parent, err := Make(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o770); err != nil {
		return "", err
	}
	return OS(path), parent.Sync()
}

// Path implements Dir.
func (d OS) Path(name string) string { return filepath.Join(string(d), name) }

// Lock locks the folder itself, so there is no lock file to go stale or be deleted.
func (d OS) Lock() (io.Closer, error) {
	folder, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return lockedFolder{folder}, nil
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, errors.Join(&fs.PathError{Op: "lock", Path: string(d), Err: err}, folder.Close())
}

type lockedFolder struct{ *os.File }

// Close unlocks first, as a child process that is being started would keep the lock a moment longer.
func (f lockedFolder) Close() error {
	return errors.Join(unix.Flock(int(f.Fd()), unix.LOCK_UN), f.File.Close())
}

// List implements Dir.
func (d OS) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Create implements Dir.
func (d OS) Create(name string) (File, error) { return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Open implements Dir.
func (d OS) Open(name string) (File, error) { return d.open(name, os.O_RDWR) }

func (d OS) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(d.Path(name), flags, 0o660)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Rename implements Dir.
func (d OS) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

// Remove implements Dir.
func (d OS) Remove(name string) error { return os.Remove(d.Path(name)) }

// Sync implements Dir.
func (d OS) Sync() error {
	folder, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Space implements Dir.
func (d OS) Space() (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(string(d), &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: string(d), Err: err}
	}
	block := blockSize(&stat)
	return Space{Free: int64(stat.Bavail) * block, Total: int64(stat.Blocks) * block}, nil
}

// ReadOnly is a real folder whose files are opened without leave to write, as
// on a mounted backup.
type ReadOnly struct{ OS }

// Open implements Dir.
func (d ReadOnly) Open(name string) (File, error) { return d.open(name, os.O_RDONLY) }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// grow stands in for Allocate where room cannot be set aside.
func (f osFile) grow(size int64) error {
	if current, err := f.Size(); err != nil || current >= size {
		return err
	}
	return f.Truncate(size)
}
