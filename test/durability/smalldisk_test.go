//go:build smalldisk

package durability

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

var volumeMiB = flag.Int("volume", 128, "the size of each file system, in MiB")

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v (this test needs root)\n%s", name, err, output)
	}
}

func TestRealFileSystemFillsDrainsAndResumes(t *testing.T) {
	volume := *volumeMiB << 20
	for name, mount := range map[string]func(t *testing.T, dir string){
		"tmpfs": func(t *testing.T, dir string) {
			run(t, "mount", "-t", "tmpfs", "-o", "size="+strconv.Itoa(volume), "tmpfs", dir)
		},
		"ext4": func(t *testing.T, dir string) {
			image := filepath.Join(t.TempDir(), "image")
			run(t, "mkfs.ext4", "-q", "-m", "0", "-b", "4096", image, strconv.Itoa(volume>>20)+"M")
			run(t, "mount", "-o", "loop", image, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mount(t, dir)
			t.Cleanup(func() { run(t, "umount", dir) })
			p := testbroker.NewProcess(t, "--data-dir", dir)
			p.Restart(t)
			hog := filepath.Join(dir, "hog")
			fillUp := func() {
				if err := os.WriteFile(hog, make([]byte, volume), 0o600); !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("filling the volume gave %v", err)
				}
			}
			fillAndDrain(t, p.URL(), volume, fillUp)
			check(t, os.Remove(hog))

			// A broker must also start, and be drained, on a volume with not a byte free.
			backlog := 160 * *volumeMiB // about an eighth of it
			_, ch := connect(t, p.URL())
			declare(t, ch, "backlog", nil)
			publishAll(t, ch, "backlog", 1, backlog)
			p.Kill()
			fillUp()
			p.Restart(t)
			_, ch = connect(t, p.URL())
			deliveries := subscribe(t, ch, "backlog")
			for id := 1; id <= backlog; id++ {
				check(t, expect(t, deliveries, id).Ack(false))
			}
			poll.Until(t, "room is freed", func() bool {
				var stat syscall.Statfs_t
				return syscall.Statfs(dir, &stat) == nil && int64(stat.Bavail)*stat.Bsize > int64(volume/16)
			})
			check(t, os.Remove(hog))
			publishAll(t, ch, "backlog", 1, 10)
		})
	}
}
