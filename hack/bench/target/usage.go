package target

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Usage is what some processes have used.
type Usage struct {
	// CPU is user and system time since they started.
	CPU time.Duration
	// Memory is their resident bytes now.
	Memory int64
}

// UsageOf adds up processes.
func UsageOf(pids ...int) (Usage, error) {
	var usage Usage
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return Usage{}, err
		}
		stat, err := process.Stat()
		if err != nil {
			return Usage{}, err
		}
		// The process's CPU clock, as clock_getcpuclockid(3) names it. /proc counts only hundredths of a second.
		var cpu unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
			return Usage{}, err
		}
		usage.CPU += time.Duration(cpu.Nano())
		usage.Memory += int64(stat.ResidentMemory())
	}
	return usage, nil
}

// Usage adds up the nodes. It is zero for a broker that was not started here.
func (b *Broker) Usage() (Usage, error) {
	var pids []int
	for _, node := range b.Nodes {
		if node.Daemon != nil {
			pids = append(pids, node.PID())
		}
	}
	return UsageOf(pids...)
}

// Disk is the number of bytes that the node's files take.
func (n *Node) Disk() (bytes int64, err error) {
	err = n.eachFile(func(path string) error {
		var stat syscall.Stat_t
		err := syscall.Stat(path, &stat)
		bytes += stat.Blocks * 512
		return err
	})
	return bytes, err
}

// Chill drops the node's files from the page cache, so that reading them needs the disk.
func (n *Node) Chill() error {
	return n.eachFile(func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	})
}

func (n *Node) eachFile(visit func(path string) error) error {
	return filepath.WalkDir(n.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // The broker deletes files as they are walked.
			return nil
		}
		return err
	})
}
