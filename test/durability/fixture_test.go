package durability

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/test/poll"
)

// The fixture stands for the folders that users already have. If a change breaks
// these tests, fix the change. A new format gets a folder of its own beside this one.
const fixture = "testdata/format-1"

var writeFixture = flag.String("write-fixture", "", "make a fixture in this new folder")

// member configures a broker as the operator would, which adds a change of membership to the log.
func member(t *testing.T, config node.Config) node.Config {
	config.HTTPListen = "127.0.0.1:0"
	config.ClusterListen, config.ClusterSecretFile = "127.0.0.1:0", filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(config.ClusterSecretFile, []byte(strings.Repeat("s", 32)), 0o600))
	return config
}

func get(t *testing.T, ch *amqp.Channel, queue string, id int) amqp.Delivery {
	t.Helper()
	var d amqp.Delivery
	poll.Until(t, "there is a message in "+queue, func() (ok bool) {
		var err error
		d, ok, err = ch.Get(queue, false)
		check(t, err)
		return ok
	})
	one := make(chan amqp.Delivery, 1)
	one <- d
	return expect(t, one, id)
}

func publish(t *testing.T, ch *amqp.Channel, exchange, key string, m amqp.Publishing) {
	t.Helper()
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	check(t, err)
	if !confirmation.Wait() {
		t.Fatal("a publish was not confirmed")
	}
}

// job is a message with the same id as every other job.
func job(id int) amqp.Publishing {
	m := message(id)
	m.Headers = amqp.Table{"x-deduplication-header": "job"}
	return m
}

func makeFixture(t *testing.T, path string) {
	fs := crashfs.New()
	config := node.Config{DataDir: t.TempDir(), Dir: fs, SegmentSize: 8 << 10}
	s := mustServe(t, config)
	_, ch := connect(t, s.url)
	declare(t, ch, "orders", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	declare(t, ch, "urgent", amqp.Table{"x-max-priority": 5})
	declare(t, ch, "once", amqp.Table{"x-deduplication-window": 3_600_000})
	declare(t, ch, "jobs", amqp.Table{"x-message-deduplication": true})
	for _, queue := range []string{"audit", "dead", "due", "churn"} {
		declare(t, ch, queue, nil)
	}
	check(t, ch.ExchangeDeclare("events", "topic", true, false, false, false, nil))
	check(t, ch.ExchangeDeclare("copies", "fanout", true, false, false, false, nil))
	check(t, ch.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	check(t, ch.QueueBind("orders", "order.*", "events", false, nil))
	check(t, ch.ExchangeBind("copies", "#", "events", false, nil))
	check(t, ch.QueueBind("audit", "", "copies", false, nil))
	check(t, ch.QueueBind("due", "", "later", false, nil))

	// Orders that are scattered among dead messages get copied forward.
	for id := 1; id <= 5; id++ {
		m := message(id)
		m.ContentType, m.Headers = "text/plain", amqp.Table{"région": "東京"}
		publish(t, ch, "events", "order.new", m)
		for range 8 {
			publishAll(t, ch, "churn", 1, 1)
			check(t, get(t, ch, "churn", 1).Ack(false))
		}
	}
	check(t, s.Stop())

	checkpointUnappliedEntries(t, fs)

	// The rest stays in the log after the last checkpoint, since segments are now large.
	config.SegmentSize = 0
	s = mustServe(t, member(t, config))
	poll.Until(t, "the member has recorded its address", func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(files(t, fs))), func(data []byte) bool {
			return bytes.Contains(data, []byte(s.Addr(node.Cluster)))
		})
	})
	_, ch = connect(t, s.url)
	check(t, get(t, ch, "orders", 1).Reject(false))
	check(t, get(t, ch, "orders", 2).Ack(false))
	check(t, get(t, ch, "orders", 3).Reject(true))
	for id, priority := range []uint8{1, 5} {
		m := message(id)
		m.Priority = priority
		publish(t, ch, "", "urgent", m)
	}
	publishAll(t, ch, "once", 6, 6)
	publish(t, ch, "", "jobs", job(9))
	publishAll(t, ch, "churn", 1, 1)
	_, err := ch.QueueDelete("churn", false, false, false)
	check(t, err)
	delayed := message(7)
	delayed.Headers = amqp.Table{"x-delay": 2000}
	addLevel2(t, s)
	publish(t, ch, "later", "", delayed)
	check(t, s.Stop())

	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.Mkdir(path, 0o755))
	for name, data := range files(t, fs) {
		check(t, os.WriteFile(filepath.Join(path, name), data, 0o644))
	}
}

// checkpointUnappliedEntries leaves a checkpoint that lists entries, as a follower's does.
func checkpointUnappliedEntries(t *testing.T, fs *crashfs.FS) {
	before := files(t, fs)["checkpoint"]
	s, err := store.Open(fs, store.Options{SegmentSize: 8 << 10})
	check(t, err)
	last, _ := s.LastIndex()
	term, _ := s.Term(last)
	var entries []*raftpb.Entry
	for i := range uint64(200) {
		entries = append(entries, &raftpb.Entry{Index: new(last + 1 + i), Term: &term})
	}
	check(t, s.Append(nil, entries))
	poll.Until(t, "there is a checkpoint", func() bool { return len(files(t, fs)["checkpoint"]) > len(before)+len(entries)*10 })
	check(t, s.Close())
}

// files returns the frames of each file, without the room set aside after them.
func files(t *testing.T, fs *crashfs.FS) map[string][]byte {
	fs = fs.Copy()
	contents := map[string][]byte{}
	names, _ := fs.List()
	for _, name := range names {
		file, err := segment.Open(fs, name)
		if err != nil {
			continue // the ballast
		}
		end := int64(segment.HeaderSize)
		for frames := file.Frames(end, file.Size()); err == nil; end = frames.Offset() {
			_, err = frames.Next()
		}
		contents[name] = make([]byte, end)
		check(t, file.Fill(contents[name], 0))
	}
	return contents
}

func TestFixtureOpensWhole(t *testing.T) {
	paths, err := filepath.Glob("testdata/format-*")
	check(t, err)
	if !slices.Contains(paths, fixture) {
		t.Fatalf("the fixtures are %v", paths)
	}
	if *writeFixture != "" {
		makeFixture(t, *writeFixture)
		paths = []string{*writeFixture}
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { expectFixture(t, path) })
	}
}

func expectFixture(t *testing.T, path string) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(path)))
	s := mustServe(t, member(t, node.Config{DataDir: dir}))
	if path != fixture {
		expectLevel2(t, s)
	}
	_, ch := connect(t, s.url)

	publish(t, ch, "events", "order.late", message(8)) // through both kinds of binding
	check(t, ch.Publish("", "jobs", false, false, job(10)))
	if d := get(t, ch, "orders", 3); !d.Redelivered || d.Headers["x-delivery-count"] != int64(1) {
		t.Errorf("the order that came back has %v, and redelivered is %v", d.Headers, d.Redelivered)
	}
	if d := get(t, ch, "dead", 1); d.Headers["x-first-death-queue"] != "orders" {
		t.Errorf("the dead letter has %v", d.Headers)
	}
	if d := get(t, ch, "audit", 1); d.Exchange != "events" || d.RoutingKey != "order.new" || d.ContentType != "text/plain" || d.Headers["région"] != "東京" {
		t.Errorf("the first order is %+v", d)
	}
	for queue, ids := range map[string][]int{"orders": {4, 5, 8}, "audit": {2, 3, 4, 5, 8}, "urgent": {1, 0}, "once": {6}, "jobs": {9}, "due": {7}, "dead": nil} {
		for _, id := range ids {
			get(t, ch, queue, id)
		}
		if d, more, err := ch.Get(queue, false); more || err != nil {
			t.Errorf("%s also has message %q (%v)", queue, d.MessageId, err)
		}
	}
	if _, err := ch.QueueDeclarePassive("churn", true, false, false, false, nil); err == nil {
		t.Error("the deleted queue is back")
	}
}

func TestFixtureIsSoundAndHasEveryKindOfThing(t *testing.T) {
	path := t.TempDir()
	check(t, os.CopyFS(path, os.DirFS(fixture)))
	dir := disk.OS(path)
	report, err := store.Check(dir)
	check(t, err)
	if len(report.Damage) > 0 {
		t.Fatal(report.Damage)
	}
	definitions := map[string]bool{}
	for key := range report.Metadata {
		kind, _, _ := strings.Cut(key, "/")
		definitions[kind] = true
	}
	if got := strings.Join(slices.Sorted(maps.Keys(definitions)), " "); got != "binding exchange horizon queue user vhost" {
		t.Errorf("the kinds of definition are %s", got)
	}
	ids := map[journal.IDKind]bool{}
	for _, set := range report.IDs {
		ids[set.Kind] = true
	}
	if !ids[journal.SeenID] || !ids[journal.HeldID] {
		t.Errorf("the sets of ids are %+v", report.IDs)
	}

	frames := map[segment.Kind]bool{}
	names, _ := dir.List()
	for _, name := range names {
		file, err := segment.Open(dir, name)
		check(t, err)
		check(t, file.Walk(segment.HeaderSize, func(err error) error { return err }, func(frame segment.Frame) (bool, error) {
			frames[frame.Kind] = true
			return true, nil
		}))
		file.Release()
	}
	if len(frames) != 10 {
		t.Errorf("the kinds of frame are %v", slices.Sorted(maps.Keys(frames)))
	}

	s, err := store.Open(dir, store.Options{})
	check(t, err)
	defer s.Close()
	last, _ := s.LastIndex()
	entries, err := s.Entries(s.Applied()+1, last+1, 1<<30)
	check(t, err)
	records, changes := map[byte]bool{}, 0
	var d journal.Decoder
	for _, entry := range entries {
		if entry.GetType() != raftpb.EntryNormal {
			changes++
			continue
		}
		for d.Reset(entry.GetData()); d.Next(); {
			records[d.Kind] = true
		}
	}
	if len(records) != journal.KindDrop || changes == 0 {
		t.Errorf("the log has records of kinds %v, and %d changes of membership", slices.Sorted(maps.Keys(records)), changes)
	}
}
