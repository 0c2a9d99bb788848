//go:build minio && linux

package backup_test

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/test/testbroker"
)

var backlogMiB = flag.Int64("backlog-mib", 1024, "the size of the benchmark's backlog")

var synced = load.Shape{Quorum: true, Persistent: true, Window: 1000, Prefetch: 1000}

// BenchmarkBackup compares a backup and a restore with a plain, synced copy of the same files. All
// read from a cold cache, and write to the same disk. The broker has the default memory of a pod.
func BenchmarkBackup(b *testing.B) {
	p, to := testbroker.StartProcess(b, "--memory-limit=512MiB"), b.TempDir()
	queue := fillBacklog(b, p)
	take := func(flags ...string) *exec.Cmd {
		return program(b, append([]string{"take", "--from", "http://" + p.HTTP, "--to", to}, flags...)...)
	}
	take("--help") // It builds the program.

	alone, during := besideTraffic(b, p, func() { timed(b, p.DataDir, take(), "busy-backup") })
	b.ReportMetric(alone, "msg/s-alone")
	b.ReportMetric(100*(1-during/alone), "%-of-traffic-taken")
	must(b, os.RemoveAll(to))

	disk := copyRate(b, p.DataDir)
	b.ReportMetric(disk/1e6, "copy-MB/s")
	b.ReportMetric(100*timed(b, p.DataDir, take(), "backup")/disk, "backup-%-of-copy")
	later := outcome[control.BackupResult](b, take(), 0)
	b.ReportMetric(100*float64(later.SentBytes)/float64(later.Bytes), "second-backup-%-sent")
	b.ReportMetric(peakMiB(b, p.PID()), "broker-peak-MiB")
	p.Kill()
	must(b, os.RemoveAll(p.DataDir))

	restore := program(b, "restore", "--from", to, "--data-dir", p.DataDir)
	b.ReportMetric(100*timed(b, to, restore, "restore")/disk, "restore-%-of-copy")
	p.Restart(b)
	if found := count(b, p.Channel(b), queue); int64(found) != *backlogMiB<<10 {
		b.Fatalf("%d messages were restored", found)
	}

	if *backlogMiB <= 8<<10 { // It needs room for a third copy.
		_, err := p.Channel(b).QueuePurge(queue, false)
		must(b, err)
		began := time.Now()
		result, err := restorePart(b, backup.Folder(to), asGuest(p.Endpoints), control.Selection{VHost: "/", Queue: queue})
		must(b, err)
		b.ReportMetric(float64(result.Messages)/time.Since(began).Seconds(), "queue-restore-msg/s")
	}
	b.ReportMetric(0, "ns/op")
}

// fillBacklog publishes messages of 1 KiB to one queue.
func fillBacklog(b *testing.B, p *testbroker.Process) (queue string) {
	endpoint, shape := light.Endpoint{URL: p.URL()}, synced
	shape.Lead = load.Unbounded
	layout, err := load.Declare(b.Context(), endpoint, shape)
	must(b, err)
	session := load.NewSession(b.Context(), layout)
	defer session.Close()
	session.Limit(*backlogMiB << 10)
	must(b, errors.Join(session.Publish(endpoint), session.AwaitPublished()))
	return layout.Queue(0)
}

// besideTraffic returns the top rate of deliveries before and after some work, and during it.
func besideTraffic(b *testing.B, p *testbroker.Process, work func()) (alone, during float64) {
	endpoint := light.Endpoint{URL: p.URL()}
	layout, err := load.Declare(b.Context(), endpoint, synced)
	must(b, err)
	session := load.NewSession(b.Context(), layout)
	defer session.Close()
	must(b, errors.Join(session.Consume(endpoint), session.Publish(endpoint)))
	rate := func(work func()) float64 {
		began, before := time.Now(), session.Delivered()
		work()
		return float64(session.Delivered()-before) / time.Since(began).Seconds()
	}
	wait := func() { time.Sleep(8 * time.Second) }
	wait() // The backlog's own checkpoint is written meanwhile.
	before := rate(wait)
	during = rate(work)
	alone = (before + rate(wait)) / 2
	must(b, session.Finish())
	return alone, during
}

// timed runs the program with a folder out of the cache, reports its rate and memory, and returns the bytes a second.
func timed(b *testing.B, cold string, command *exec.Cmd, name string) float64 {
	evict(b, cold)
	began := time.Now()
	rate := float64(outcome[control.BackupResult](b, command, 0).Bytes) / time.Since(began).Seconds()
	b.ReportMetric(rate/1e6, name+"-MB/s")
	b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, name+"-peak-MiB")
	return rate
}

func evict(b *testing.B, folder string) {
	paths, _ := files(b, folder)
	for _, path := range paths {
		if file, err := os.Open(path); err == nil { // A running broker deletes files.
			must(b, errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
		}
	}
}

// copyRate is the bytes a second at which the disk reads a broker's segments, and writes and syncs a copy.
func copyRate(b *testing.B, folder string) float64 {
	paths, err := filepath.Glob(folder + "/0*")
	must(b, err)
	evict(b, folder)
	to, buffer := b.TempDir(), make([]byte, 1<<20)
	defer os.RemoveAll(to)
	var size int64
	began := time.Now()
	for _, path := range paths {
		in, err := os.Open(path)
		if err != nil {
			continue // The broker has deleted it.
		}
		out, err := os.Create(filepath.Join(to, filepath.Base(path)))
		must(b, err)
		// The wrappers keep the kernel from sharing the blocks, where it can.
		n, err := io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{in}, buffer)
		must(b, errors.Join(err, in.Close(), out.Close()))
		size += n
	}
	written, err := os.Open(to)
	must(b, err)
	must(b, errors.Join(unix.Syncfs(int(written.Fd())), written.Close()))
	return float64(size) / time.Since(began).Seconds()
}

func peakMiB(b *testing.B, pid int) float64 {
	process, err := procfs.NewProc(pid)
	must(b, err)
	status, err := process.NewStatus()
	must(b, err)
	return float64(status.VmHWM) / (1 << 20)
}
