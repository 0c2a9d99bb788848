package daemon

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

// Cgroup is the folder of a control group that limits memory, page cache included, as a pod's does.
type Cgroup string

// NewCgroup makes one, of either version. It needs root.
func NewCgroup(memoryMiB int) (Cgroup, error) {
	parent, limit := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		parent, limit = "/sys/fs/cgroup", "memory.max"
	}
	dir, err := os.MkdirTemp(parent, "warren-")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, limit), []byte(strconv.Itoa(memoryMiB<<20)), 0o600); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return Cgroup(dir), nil
}

// Wrap returns a command line that runs args inside it.
func (c Cgroup) Wrap(args []string) []string {
	return append([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, string(c)}, args...)
}

// Remove deletes it, once its processes have ended.
func (c Cgroup) Remove() error { return os.Remove(string(c)) }
