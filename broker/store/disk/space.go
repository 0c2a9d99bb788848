//go:build unix

package disk

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Space implements Dir.
func (d OS) Space() (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(string(d), &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: string(d), Err: err}
	}
	block := blockSize(&stat)
	return Space{Free: int64(stat.Bavail) * block, Total: int64(stat.Blocks) * block}, nil
}
