package partial

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/warren-mq/warren/broker/store/disk"
)

const tempPrefix = "warren-restore-"

// makeTempFolder makes a folder for the copies of segments, which stays locked while it is in use.
func makeTempFolder() (folder disk.OS, remove func(), err error) {
	removeAbandoned()
	path, err := os.MkdirTemp("", tempPrefix)
	if err != nil {
		return "", nil, err
	}
	// Where there are no locks, no other restore can take one and remove the folder either.
	lock, lockErr := disk.OS(path).Lock()
	return disk.OS(path), func() {
		if lockErr == nil {
			_ = lock.Close() // Nothing was written to it.
		}
		_ = os.RemoveAll(path) // The next restore tries again.
	}, nil
}

// removeAbandoned removes the copies that killed restores have left. It passes over what it cannot read or lock.
func removeAbandoned() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		folder := disk.OS(filepath.Join(os.TempDir(), entry.Name()))
		// An empty one may be about to be locked.
		if names, _ := folder.List(); len(names) == 0 {
			continue
		}
		if lock, err := folder.Lock(); err == nil {
			_ = lock.Close()
			_ = os.RemoveAll(string(folder))
		}
	}
}
