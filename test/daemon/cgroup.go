package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// OmitsSockets reports whether it is of version 1, whose limit leaves out the memory of sockets.
func (c Cgroup) OmitsSockets() bool {
	_, err := os.Stat(filepath.Join(string(c), "memory.max"))
	return err != nil
}

// CountSockets has version 1 count the memory of the sockets that are opened from now on.
func (c Cgroup) CountSockets() error {
	return os.WriteFile(filepath.Join(string(c), "memory.kmem.tcp.limit_in_bytes"), []byte("1T"), 0o600)
}

// InUse is what the processes and their counted sockets hold in version 1, without the page cache.
func (c Cgroup) InUse() (processes, sockets int64, err error) {
	stat, statErr := os.ReadFile(filepath.Join(string(c), "memory.stat"))
	usage, usageErr := os.ReadFile(filepath.Join(string(c), "memory.kmem.tcp.usage_in_bytes"))
	_, rss, _ := strings.Cut(string(stat), "\nrss ")
	_, err = fmt.Sscan(string(usage)+rss, &sockets, &processes)
	return processes, sockets, errors.Join(statErr, usageErr, err)
}

// Wrap returns a command line that runs args inside it.
func (c Cgroup) Wrap(args []string) []string {
	return append([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, string(c)}, args...)
}

// Remove deletes it, once its processes have ended.
func (c Cgroup) Remove() error { return os.Remove(string(c)) }
