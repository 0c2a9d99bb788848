package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Folder is a Location on a file system. It syncs what it writes, which gocloud's driver for files does not.
type Folder string

// ParseFolder reads a path or a file:// URL. It reports false for any other URL.
func ParseFolder(address string) (folder Folder, isFolder bool, err error) {
	switch {
	case address == "":
		return "", true, errors.New("a folder or a URL is needed")
	case !strings.Contains(address, "://"):
		return Folder(address), true, nil
	case !strings.HasPrefix(address, "file://"):
		return "", false, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Host != "" || u.Path == "" {
		return "", true, fmt.Errorf("%q is not valid: write a folder as file:///path, with three slashes", address)
	}
	return Folder(filepath.FromSlash(u.Path)), true, nil
}

func (f Folder) String() string { return string(f) }

func (f Folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

// Create implements Location.
func (f Folder) Create(ctx context.Context, key string) (io.WriteCloser, error) {
	path := f.path(key)
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	// A backup holds messages and the hashes of passwords, so others may not read it.
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o660)
	if err != nil {
		return nil, err
	}
	return &newFile{ctx, file, path}, nil
}

type newFile struct {
	ctx  context.Context
	file *os.File
	path string
}

func (n *newFile) Write(data []byte) (int, error) { return n.file.Write(data) }

func (n *newFile) Close() error {
	err := n.ctx.Err()
	if err == nil {
		err = n.file.Sync()
	}
	if err := errors.Join(err, n.file.Close()); err != nil {
		return errors.Join(err, os.Remove(n.file.Name()))
	}
	if err := os.Rename(n.file.Name(), n.path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(n.path))
}

// makeFolder creates a folder and its parents, durably.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o770); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // It has no such call.
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Open implements Location.
func (f Folder) Open(_ context.Context, key string) (io.ReadCloser, error) {
	return os.Open(f.path(key))
}

// List implements Location. It enters only folders that are named as those of backups are.
func (f Folder) List(ctx context.Context, folder string) (objects []Object, err error) {
	entries, err := os.ReadDir(f.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		key := folder + entry.Name()
		if entry.IsDir() && folderPattern.MatchString(key) {
			below, err := f.List(ctx, key+"/")
			if err != nil {
				return nil, err
			}
			objects = append(objects, below...)
		} else if info, err := entry.Info(); err == nil && !entry.IsDir() {
			objects = append(objects, Object{key, info.Size(), info.ModTime()})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return objects, nil
}

// Delete implements Location.
func (f Folder) Delete(_ context.Context, key string) error {
	path := f.path(key)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(filepath.Dir(path)) // It stays unless it is empty.
	return nil
}
