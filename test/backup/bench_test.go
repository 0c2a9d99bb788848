//go:build minio && linux

package backup_test

import (
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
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

	evict(b, p.DataDir)
	alone, during := besideTraffic(b, p, func() { backUpBriefly(b, take(), to) })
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

// backUpBriefly stops a backup after 20 s. Beside traffic it keeps an even pace, so the rest would tell no more.
func backUpBriefly(b *testing.B, take *exec.Cmd, to string) {
	began := time.Now()
	must(b, take.Start())
	limit := time.AfterFunc(20*time.Second, func() { _ = take.Process.Kill() })
	if err := take.Wait(); limit.Stop() {
		must(b, err)
	}
	_, size := files(b, to)
	b.ReportMetric(float64(size)/1e6/time.Since(began).Seconds(), "busy-backup-MB/s")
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

// copyRate is the bytes a second at which the disk reads a broker's segments, and writes and syncs copies, four at a time.
func copyRate(b *testing.B, folder string) float64 {
	paths, err := filepath.Glob(folder + "/0*")
	must(b, err)
	evict(b, folder)
	to := b.TempDir()
	defer os.RemoveAll(to)
	var copies errgroup.Group
	copies.SetLimit(4)
	began := time.Now()
	for _, path := range paths {
		copies.Go(func() error { return copyFile(path, filepath.Join(to, filepath.Base(path))) })
	}
	must(b, copies.Wait())
	took := time.Since(began)
	_, size := files(b, to)
	return float64(size) / took.Seconds()
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The broker has deleted it.
	} else if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	// The wrappers keep the kernel from sharing the blocks, where it can.
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{in}, make([]byte, 1<<20))
	return errors.Join(err, out.Sync(), out.Close())
}

func peakMiB(b *testing.B, pid int) float64 {
	process, err := procfs.NewProc(pid)
	must(b, err)
	status, err := process.NewStatus()
	must(b, err)
	return float64(status.VmHWM) / (1 << 20)
}
