package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// lockName is an empty file that exists only to be locked. List leaves it out.
const lockName = "lock"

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

// List implements Dir.
func (d OS) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.Name() != lockName {
			names = append(names, entry.Name())
		}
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

// Temp implements Dir.
func (d OS) Temp() (TempFile, error) { return tempFileIn(string(d)) }

func tempFileIn(folder string) (TempFile, error) {
	file, err := os.CreateTemp(folder, "pages-*.tmp")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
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

// ReadOnly is a real folder whose files are opened without leave to write, as
// on a mounted backup.
type ReadOnly struct{ OS }

// Open implements Dir.
func (d ReadOnly) Open(name string) (File, error) { return d.open(name, os.O_RDONLY) }

// Temp implements Dir, in the system's temporary folder.
func (ReadOnly) Temp() (TempFile, error) { return tempFileIn(os.TempDir()) }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// grow stands in for Allocate where room cannot be set aside. It writes zeros,
// since a hole takes no room, and syncs, since NFS reports a full volume only then.
func (f osFile) grow(size int64) error {
	start, err := f.Size()
	if err != nil || start >= size {
		return err
	}
	for at := start; at < size && err == nil; at += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(size-at, int64(len(zeros)))], at)
	}
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, f.Truncate(start))
	}
	return nil
}

var zeros [256 << 10]byte
