//go:build unix

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Lock takes two locks, both of which end with the process. That on the folder
// itself cannot be deleted, and is the one that the first release takes, but NFS
// keeps it to one machine. That on a file reaches the server.
func (d OS) Lock() (io.Closer, error) {
	return d.lock(os.O_RDWR|os.O_CREATE, unix.LOCK_EX, unix.ENOSPC, unix.EDQUOT)
}

// Lock makes no file. It takes a shared lock on one that is there, since NFS
// grants an exclusive one only to a writer.
func (d ReadOnly) Lock() (io.Closer, error) {
	return d.lock(os.O_RDONLY, unix.LOCK_SH, fs.ErrNotExist)
}

// lock makes do with the folder's lock if the file is absent for one of the given
// reasons. A volume that is too full for an empty file must still be drained.
func (d OS) lock(flags, how int, absent ...error) (io.Closer, error) {
	folder, err := lockFile(string(d), os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	file, err := lockFile(d.Path(lockName), flags, how)
	if err == nil {
		return locks{file, folder}, nil
	}
	for _, reason := range absent {
		if errors.Is(err, reason) {
			return locks{folder}, nil
		}
	}
	return nil, errors.Join(err, locks{folder}.Close())
}

func lockFile(path string, flags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o660)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if err == nil {
		return file, nil
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, file.Close())
}

type locks []*os.File

// Close unlocks first, as a child process that is being started would keep a lock a moment longer.
func (l locks) Close() (err error) {
	for _, file := range l {
		err = errors.Join(err, unix.Flock(int(file.Fd()), unix.LOCK_UN), file.Close())
	}
	return err
}
