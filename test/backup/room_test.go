package backup_test

import (
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

// crowdedDir is a folder on a volume whose free room the test sets.
type crowdedDir struct {
	disk.OS
	free *atomic.Int64
}

func (d crowdedDir) Space() (disk.Space, error) {
	return disk.Space{Free: d.free.Load(), Total: 100 << 30}, nil
}

func TestAStuckBackupGivesWayBeforePublishersAreBlocked(t *testing.T) {
	t.Parallel()
	const reserve = 200 << 20
	dir, to := crowdedDir{disk.OS(t.TempDir()), new(atomic.Int64)}, backup.Folder(t.TempDir())
	dir.free.Store(50 << 30)
	b := testbroker.Start(t, func(c *node.Config) { c.Dir, c.SegmentSize, c.DiskReserve = dir, 1<<20, reserve })
	channel := b.Channel(t)
	publish(t, channel, "orders", 0, stuckSize>>18, 1<<18)
	resume := takePaused(t, asGuest(b.Endpoints), to)
	_, err := channel.QueuePurge("orders", false)
	must(t, err)

	dir.free.Store(2*reserve - 1)
	poll.Until(t, "the purged segments are deleted", func() bool {
		_, size := files(t, string(dir.OS))
		return size < 12<<20
	})
	publish(t, channel, "orders", 0, 10, 1<<10)
	_, err = resume()
	if left, _ := files(t, string(to)); err == nil || left != nil {
		t.Errorf("the backup ends with %v, and leaves %q", err, left)
	}
	// One that is in nobody's way needs no room.
	take(t, asGuest(b.Endpoints), to, backup.Options{})
}
