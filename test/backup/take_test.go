package backup_test

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestALaterBackupSendsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	b, to := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	publish(t, b.Channel(t), "orders", 0, 1000, 1024)
	first := take(t, asGuest(b.Endpoints), to, backup.Options{})
	b.Restart(t)
	publish(t, b.Channel(t), "orders", 1000, 1010, 1024)
	second := take(t, asGuest(b.Endpoints), to, backup.Options{})

	if first.Messages != 1000 || first.SentBytes != first.Bytes || second.Messages != 1010 || second.SentBytes > 30<<10 {
		t.Errorf("the first backup is %+v, and the second %+v", first, second)
	}
	if _, size := files(t, string(to)); size > first.Bytes+50<<10 {
		t.Errorf("two backups of %d bytes take %d", first.Bytes, size)
	}
	if full := take(t, asGuest(b.Endpoints), to, backup.Options{Full: true}); full.SentBytes != full.Bytes {
		t.Errorf("a full backup is %+v", full)
	}
	expectExactly(t, startRestored(t, to, first.Name).Channel(t), "orders", 0, 1000)
	expectExactly(t, startRestored(t, to, second.Name).Channel(t), "orders", 0, 1010)
}

// The broker goes on in the same file, under the same identity, with other messages.
func TestABackupAfterAVolumeWasPutBack(t *testing.T) {
	t.Parallel()
	p, to := testbroker.StartProcess(t), backup.Folder(t.TempDir())
	publish(t, p.Channel(t), "orders", 0, 10, 100)
	p.Kill()
	must(t, os.RemoveAll(p.DataDir+"/ballast"))
	snapshot := copyOf(t, backup.Folder(p.DataDir))
	p.Restart(t)
	publish(t, p.Channel(t), "orders", 500, 510, 100)
	take(t, asGuest(p.Endpoints), to, backup.Options{})

	p.Kill()
	must(t, errors.Join(os.RemoveAll(p.DataDir), os.Rename(string(snapshot), p.DataDir)))
	p.Restart(t)
	publish(t, p.Channel(t), "orders", 10, 100, 100)
	take(t, asGuest(p.Endpoints), to, backup.Options{})
	expectExactly(t, startRestored(t, to, backup.Latest).Channel(t), "orders", 0, 100)
}

func TestOnlyAnAdministratorTakesABackup(t *testing.T) {
	t.Parallel()
	b, to := testbroker.Start(t), backup.Folder(t.TempDir())
	from := asGuest(b.Endpoints)
	answer, err := from.Do(t.Context(), http.MethodPut, from.Members[0]+"/api/users/watcher", strings.NewReader(`{"password":"pw","tags":"monitoring,policymaker"}`))
	must(t, err)
	must(t, answer.Close())
	for _, login := range [][2]string{{"watcher", "pw"}, {"guest", "wrong"}, {"", ""}} {
		from.Username, from.Password = login[0], login[1]
		_, err := backup.Take(t.Context(), from, to, backup.Options{})
		expectError(t, err, "must be an administrator")
		if left, _ := files(t, string(to)); left != nil || !errors.Is(err, backup.ErrRefused) {
			t.Errorf("as %q, the error %v leaves %q", login[0], err, left)
		}
	}
}

// stuckSize is more than the sockets between a broker and its client hold.
const stuckSize = 48 << 20

func TestABackupKeepsWhatIsConsumedMeanwhile(t *testing.T) {
	t.Parallel()
	b, to := testbroker.Start(t, func(c *node.Config) { c.SegmentSize = 1 << 20 }), backup.Folder(t.TempDir())
	channel := b.Channel(t)
	publish(t, channel, "orders", 0, stuckSize>>18, 1<<18)
	resume := takePaused(t, asGuest(b.Endpoints), to)

	expectExactly(t, channel, "orders", 0, stuckSize>>18)
	publish(t, channel, "orders", 5000, 5010, 1<<18)
	_, err := resume()
	must(t, err)
	expectExactly(t, startRestored(t, to, backup.Latest).Channel(t), "orders", 0, stuckSize>>18)
}

func TestPruning(t *testing.T) {
	t.Parallel()
	b, other, to := testbroker.Start(t, smallSegments), testbroker.Start(t), backup.Folder(t.TempDir())
	from, channel := asGuest(b.Endpoints), b.Channel(t)
	must(t, os.WriteFile(string(to)+"/notes.txt", nil, 0o600))
	publish(t, channel, "gone", 0, 500, 1024)
	publish(t, channel, "kept", 0, 100, 1024)
	first := take(t, from, to, backup.Options{Keep: 2})
	_, err := channel.QueuePurge("gone", false)
	must(t, err)
	second := take(t, from, to, backup.Options{Keep: 2})

	// An empty replacement does not age out its predecessor's.
	take(t, asGuest(other.Endpoints), to, backup.Options{Keep: 1})
	replacement := take(t, asGuest(other.Endpoints), to, backup.Options{Keep: 1})
	if got := names(t, to); !slices.Equal(got, []string{first.Name, second.Name, replacement.Name}) || replacement.Pruned != 1 {
		t.Fatalf("the backups are %q after %+v", got, replacement)
	}

	// A damaged backup is not one of those that are kept.
	must(t, os.Remove(string(to)+"/"+second.Group+"/"+second.Name+"/image"))
	third := take(t, from, to, backup.Options{Keep: 2})
	if got := names(t, to); !slices.Contains(got, first.Name) || third.Pruned != 0 {
		t.Fatalf("the backups are %q after %+v", got, third)
	}

	last := take(t, from, to, backup.Options{Keep: 1})
	if got := names(t, to); !slices.Equal(got, []string{replacement.Name, last.Name}) || last.Pruned != 3 {
		t.Fatalf("the backups are %q after %+v", got, last)
	}
	if paths, size := files(t, string(to)); size > last.Bytes+replacement.Bytes+8<<10 || !slices.Contains(paths, string(to)+"/notes.txt") {
		t.Errorf("%d bytes are left for a backup of %d: %q", size, last.Bytes, paths)
	}
	expectExactly(t, startRestored(t, to, last.Group).Channel(t), "kept", 0, 100)
}

func TestPruningBesideABackupThatBuildsOnWhatIsPruned(t *testing.T) {
	t.Parallel()
	b, to := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	from, channel := asGuest(b.Endpoints), b.Channel(t)
	publish(t, channel, "orders", 0, 300, 1024)
	take(t, from, to, backup.Options{})
	publish(t, channel, "orders", 300, 310, 1024)
	resume := takePaused(t, from, to)

	if other := take(t, from, to, backup.Options{Keep: 1, Full: true}); other.Pruned != 1 {
		t.Errorf("the other backup is %+v", other)
	}
	slow, err := resume()
	must(t, err)
	expectExactly(t, startRestored(t, to, slow.Name).Channel(t), "orders", 0, 310)
}
