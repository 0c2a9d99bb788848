package backup_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testcluster"
)

func asAdministrator(c *testcluster.Cluster) backup.Broker {
	b := backup.Broker{Username: testcluster.Username, Password: testcluster.Password}
	for _, n := range c.Members {
		b.Members = append(b.Members, "http://"+n.HTTP)
	}
	return b
}

func TestThreeMembersUnderTrafficAreRestoredAsANewGroup(t *testing.T) {
	t.Parallel()
	c, to := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true}), backup.Folder(t.TempDir())
	leader := c.Leader()
	client := testcluster.Connect(t, leader)
	publish(t, client.Channel, "large", 0, stuckSize>>18, 1<<18)
	client.Declare(t, "orders", nil)
	var confirmed atomic.Int64
	var stop atomic.Bool
	var traffic sync.WaitGroup
	stopTraffic := func() {
		stop.Store(true)
		traffic.Wait()
	}
	defer stopTraffic()
	traffic.Go(func() {
		for n := 0; !stop.Load() && client.Confirmed("orders", numbered(n, 100)) == nil; n++ {
			confirmed.Add(1)
		}
	})
	poll.Until(t, "messages are confirmed", func() bool { return confirmed.Load() > 20 })

	// The follower that is asked first dies in the middle, and the other takes over.
	followers := testcluster.Except(c.Members, leader)
	resume := takePaused(t, asAdministrator(c), to)
	followers[0].Kill()
	before := confirmed.Load()
	result, err := resume()
	must(t, err)
	if !result.Follower || result.Member != followers[1].Address || !slices.Equal(names(t, to), []string{result.Name}) {
		t.Fatalf("the backup is %+v, among %q", result, names(t, to))
	}

	// The next keeps to the member whose files are stored.
	c.Revive()
	c.AwaitHealthy()
	if next := take(t, asAdministrator(c), copyOf(t, to), backup.Options{}); next.SentBytes > stuckSize/2 {
		t.Errorf("the next backup is %+v", next)
	}
	stopTraffic()
	for _, n := range c.Members {
		n.Kill()
	}

	restored := testcluster.New(t, testcluster.Options{Size: 3, Direct: true})
	must(t, warrenRestore(t, to, backup.Latest, restored.Members[0].DataDir))
	for _, n := range restored.Members {
		must(t, n.Start())
	}
	restored.Members[0].AwaitReady(t)
	restored.Resize(restored.Members...)
	if group := restored.AwaitHealthy(); group.ID == result.Group {
		t.Errorf("the restored broker is still the group %s", group.ID)
	}
	channel := testcluster.Connect(t, restored.HandOver()).Channel
	expectExactly(t, channel, "large", 0, stuckSize>>18)
	found := count(t, channel, "orders")
	if found < int(before) {
		t.Errorf("%d messages were confirmed before the backup, and it holds %d", before, found)
	}
	expectExactly(t, channel, "orders", 0, found)
}

func TestAMemberWithDamageGivesNoBackup(t *testing.T) {
	t.Parallel()
	p, to := testbroker.StartProcess(t), backup.Folder(t.TempDir())
	publish(t, p.Channel(t), "orders", 0, 100, 1024)
	logs, err := filepath.Glob(p.DataDir + "/*.log")
	must(t, err)
	file, err := os.OpenFile(slices.Max(logs), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("damage"), 50<<10)
	must(t, err)

	_, err = backup.Take(t.Context(), asGuest(p.Endpoints), to, backup.Options{})
	expectError(t, err, filepath.Base(file.Name())+" is damaged")
	if left, _ := files(t, string(to)); left != nil {
		t.Errorf("it left %q", left)
	}
}
