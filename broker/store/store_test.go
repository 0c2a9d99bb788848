package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/test/poll"
)

const (
	testSegment = 64 << 10
	// testCache is so small that nearly all of an index is paged out.
	testCache = 4 << 10
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openIdle opens a store whose maintenance run only when the test says, with its whole log applied.
func openIdle(t testing.TB, dir disk.Dir) *Store {
	t.Helper()
	s, err := open(dir, Options{SegmentSize: testSegment})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	check(t, s.applyRest(func(_ uint64, err error) error { return err }))
	return s
}

func commit(s *Store, batch []byte) error {
	entry := newEntry(s.Applied()+1, 1, batch)
	if err := s.Append(nil, []*raftpb.Entry{entry}); err != nil {
		return err
	}
	return s.Apply(entry)
}

// body is a payload that says which message it is.
func body(lane journal.LaneID, seq uint64) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "<%02d:%011d>", lane, seq), 32)
}

func put(lane journal.LaneID, first, last uint64) []byte {
	var b journal.Batch
	for seq := first; seq <= last; seq++ {
		b.Put(body(lane, seq), 1, journal.Placement{Lane: lane, Seq: seq})
	}
	return b.Data
}

func settle(lane journal.LaneID, first, last uint64) []byte {
	var b journal.Batch
	b.Settle(lane, first, last, int64(last-first+1))
	return b.Data
}

// intact returns the seqs in a lane, having checked each payload.
func intact(reader journal.Reader, lane journal.LaneID) (seqs []uint64, err error) {
	var wrong error
	err = reader.Read(lane, 0, math.MaxUint64, func(seq uint64, payload []byte) bool {
		if payload == nil {
			wrong = fmt.Errorf("message %d of lane %d: %w", seq, lane, ErrDamaged)
			return false
		}
		seqs = append(seqs, seq)
		if !bytes.Equal(payload, body(lane, seq)) {
			wrong = fmt.Errorf("message %d of lane %d is %.32q", seq, lane, payload)
		}
		return wrong == nil
	})
	return seqs, errors.Join(err, wrong)
}

func wantCount(t testing.TB, reader journal.Reader, lane journal.LaneID, want int) {
	t.Helper()
	if seqs, err := intact(reader, lane); err != nil || len(seqs) != want {
		t.Fatalf("lane %d has %d messages (%v), want %d", lane, len(seqs), err, want)
	}
}

func TestRealFolderIsLockedAndReopens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b")
	dir, err := disk.Make(path)
	check(t, err)
	s, err := Open(dir, Options{})
	check(t, err)
	check(t, os.Mkdir(filepath.Join(path, "scratch"), 0o700))
	check(t, s.Found(Identity{"group", 7}, voters(7)))
	huge := journal.Batch{}
	huge.Put(make([]byte, 2*maxRunBytes), 1, journal.Placement{Lane: 2, Seq: 1})
	check(t, commit(s, append(put(1, 1, 100), huge.Data...)))
	if _, err := Open(disk.OS(path), Options{}); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second open gave %v", err)
	}
	check(t, s.Close())
	if err := s.Append(nil, nil); !errors.Is(err, ErrClosed) {
		t.Fatalf("an append after Close gave %v", err)
	}

	s = openIdle(t, disk.OS(path))
	wantCount(t, s, 1, 100)
	var size int
	check(t, s.Read(2, 1, 1, func(_ uint64, payload []byte) bool { size = len(payload); return true }))
	if s.Identity() != (Identity{"group", 7}) || size != 2*maxRunBytes {
		t.Fatalf("the identity is %v, and the large message has %d bytes", s.Identity(), size)
	}
	check(t, s.Close())
	check(t, Erase(disk.OS(path)))
	s = openIdle(t, disk.OS(path))
	if s.Identity() != (Identity{}) || len(s.Lanes()) > 0 {
		t.Fatal("the erased folder is not new")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := crashfs.New()
	check(t, openIdle(t, dir).Close())
	edit(t, dir, checkpointName, func(data []byte) {
		binary.LittleEndian.PutUint16(data[6:], uint16(segment.LatestFormat)+1)
		binary.LittleEndian.PutUint32(data[12:], segment.Sum(data[:12]))
	})
	_, openErr := Open(dir, Options{})
	_, checkErr := Check(dir)
	for _, err := range []error{openErr, checkErr} {
		if !errors.Is(err, segment.ErrNewer) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAppendSyncsOnceAndAllocatesNothingPerMessage(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	syncs := 0
	dir.SetHook(func(op crashfs.Op, _ string) error {
		if op == crashfs.Sync || op == crashfs.SyncDir {
			syncs++
		}
		return nil
	})
	hard := &raftpb.HardState{Term: new(uint64(1))}
	check(t, s.Append(hard, []*raftpb.Entry{newEntry(1, 1, put(1, 1, 9)), newEntry(2, 1, put(1, 10, 19))}))
	hard.Commit = new(uint64(2))
	check(t, s.Append(hard, nil))
	if syncs != 1 {
		t.Errorf("%d syncs, want 1", syncs)
	}

	s, err := open(disk.OS(t.TempDir()), Options{})
	check(t, err)
	defer s.Close()
	const messages = 1000
	batch := append(put(1, 1, messages), settle(1, 1, messages)...)
	if allocs := testing.AllocsPerRun(10, func() { check(t, commit(s, batch)) }); allocs > messages/25 {
		t.Errorf("%v allocations for %d messages", allocs, messages)
	}
}

func TestDiskUseFollowsTheBacklog(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	check(t, commit(s, put(3, 1, 1))) // an ancient message
	const rounds = 1000
	for round := uint64(1); round <= rounds; round++ {
		check(t, commit(s, append(put(1, round*20, round*20+19), put(2, round, round)...)))
		check(t, commit(s, settle(1, round*20, round*20+19)))
		check(t, s.maintain())
		if used, live := dir.Used(), s.Usage().LiveBytes; used > 8*testSegment+2*live {
			t.Fatalf("round %d: %d bytes on disk for %d live", round, used, live)
		}
	}
	s = openIdle(t, dir.Copy())
	wantCount(t, s, 2, rounds)
	wantCount(t, s, 3, 1)
}

func TestDrainingInOrderCopiesNothing(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	dir.SetHook(func(_ crashfs.Op, name string) error {
		if strings.HasSuffix(name, dataSuffix) {
			t.Error("compaction ran")
		}
		return nil
	})
	for _, batch := range []func(journal.LaneID, uint64, uint64) []byte{put, settle} {
		for seq := uint64(1); seq < 4000; seq += 20 {
			check(t, commit(s, batch(1, seq, seq+19)))
			check(t, s.maintain())
		}
	}
	if used := dir.Used(); used > 4*testSegment {
		t.Fatalf("%d bytes are left on disk", used)
	}
}

func TestFullVolumeDrainsAndResumes(t *testing.T) {
	for _, lanes := range []journal.LaneID{1, 2, 4} {
		dir := crashfs.New()
		dir.SetCapacity(64 * testSegment)
		s := openIdle(t, dir)
		maintenance := func() {
			if err := s.maintain(); !isFull(err) {
				check(t, err)
			}
		}
		var last uint64
		for space, _ := s.Space(); space.Free > 2*testSegment; space, _ = s.Space() {
			for lane := range lanes {
				check(t, commit(s, put(lane, last+1, last+5)))
			}
			last += 5
			maintenance()
		}
		dir.SetCapacity(dir.Used()) // something else takes the rest
		check(t, s.Close())
		s = openIdle(t, dir)
		maintenance()

		// The lanes are interleaved, so draining the first empties no segment.
		for lane := range lanes {
			wantCount(t, s, lane, int(last))
			for seq := uint64(1); seq <= last; seq += 5 {
				check(t, commit(s, settle(lane, seq, seq+4)))
				maintenance()
			}
		}
		if space, _ := s.Space(); space.Free < space.Total*3/4 {
			t.Fatalf("%d lanes: only %d of %d bytes are free", lanes, space.Free, space.Total)
		}
		check(t, commit(s, put(1, last+1, last+1000)))
	}
}

func TestABrokenDiskIsNotTakenForAFullOne(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	dir.SetHook(func(crashfs.Op, string) error { return syscall.EIO })
	if err := s.maintain(); !errors.Is(err, syscall.EIO) || isFull(err) {
		t.Fatalf("making the ballast gave %v", err)
	}
}

func TestAppendToFullVolumeChangesNothing(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	dir.SetCapacity(dir.Used() + 1000)
	if err := commit(s, put(1, 1, 100)); !errors.Is(err, ErrFull) || s.Err() != nil {
		t.Fatalf("got %v, and the store's error is %v", err, s.Err())
	}
	dir.SetCapacity(1 << 20)
	check(t, commit(s, put(1, 1, 50)))
	wantCount(t, openIdle(t, dir.Copy()), 1, 50)
}

func TestEntriesAreRetainedWithinTheLimit(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	churn := func(rounds int) {
		for range rounds {
			check(t, commit(s, append(put(1, 1, 20), settle(1, 1, 20)...)))
			check(t, s.maintain())
		}
	}
	wantFirst := func(s *Store, least, most uint64) {
		t.Helper()
		first, _ := s.FirstIndex()
		if first < least || first > most {
			t.Fatalf("the first entry is %d, want %d to %d", first, least, most)
		}
		if _, err := s.Entries(first-1, first, math.MaxUint64); !errors.Is(err, raft.ErrCompacted) {
			t.Fatalf("the entry before gave %v", err)
		}
	}
	s.Retain(5, 1<<20)
	churn(80)
	wantFirst(openIdle(t, dir.Copy()), 5, 5)
	if entries, err := s.Entries(5, 81, 25<<10); err != nil || len(entries) != 2 {
		t.Fatalf("got %d entries within the size limit (%v), want 2", len(entries), err)
	}
	churn(120)
	wantFirst(s, 80, 105)

	s.Retain(math.MaxUint64, 0)
	out, err := s.OpenSnapshot()
	check(t, err)
	churn(50)
	wantFirst(s, 201, 201)
	out.Close()
	churn(1)
	wantFirst(s, 240, 252)
}

func TestRetainedEntriesNeverBlockPublishers(t *testing.T) {
	dir := crashfs.New()
	dir.SetCapacity(64 * testSegment)
	const reserve = 32 * testSegment
	s, err := open(dir, Options{DiskReserve: func(int64) int64 { return reserve }})
	check(t, err)
	s.Retain(1, math.MaxInt64)
	for range 400 {
		check(t, commit(s, append(put(1, 1, 20), settle(1, 1, 20)...)))
		check(t, s.maintain())
		if space, _ := s.Space(); space.Free < reserve {
			t.Fatalf("only %d bytes are free, with nothing live", space.Free)
		}
	}
}

func TestBadSnapshotLeavesNothing(t *testing.T) {
	leader := openIdle(t, crashfs.New())
	for seq := uint64(1); seq < 600; seq += 50 {
		check(t, commit(leader, put(1, seq, seq+49)))
	}
	out, err := leader.OpenSnapshot()
	check(t, err)
	defer out.Close()
	var stream bytes.Buffer
	check(t, out.Send(&stream))
	whole := stream.Bytes()
	flipped := bytes.Clone(whole)
	flipped[len(whole)-9]++

	dir := crashfs.New()
	follower := openIdle(t, dir)
	before := dir.Used()
	for _, bad := range [][]byte{nil, whole[:100], whole[:len(whole)-1], flipped} {
		if _, err := follower.ReceiveSnapshot(bytes.NewReader(bad)); err == nil || errors.Is(err, ErrDamaged) || dir.Used() != before {
			t.Fatalf("got %v, and %d bytes are left", err, dir.Used()-before)
		}
	}
	dir.SetCapacity(before + int64(len(whole))/2)
	if _, err := follower.ReceiveSnapshot(bytes.NewReader(whole)); !errors.Is(err, ErrFull) {
		t.Fatalf("with no room, got %v", err)
	}
	dir.SetCapacity(1 << 30)
	stream.WriteString("more")
	in, err := follower.ReceiveSnapshot(&stream)
	check(t, err)
	check(t, follower.Install(in, nil))
	in.Discard()
	wantCount(t, follower, 1, 600)
	if stream.String() != "more" {
		t.Fatalf("what followed the snapshot is now %q", stream.String())
	}
}

func transfer(leader, follower *Store) error {
	out, err := leader.OpenSnapshot()
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		defer out.Close()
		w.CloseWithError(out.Send(w))
	}()
	in, err := follower.ReceiveSnapshot(r)
	if err != nil {
		return err
	}
	return follower.Install(in, nil)
}

// Readers, snapshots and backups all race with the real background maintenance.
func TestEverythingAtOnce(t *testing.T) {
	dir := crashfs.New()
	s, err := Open(dir, Options{SegmentSize: testSegment, CacheSize: testCache})
	check(t, err)
	defer s.Close()
	var kept atomic.Int64
	var done atomic.Bool
	var group sync.WaitGroup
	repeat := func(view func() (journal.Reader, error)) {
		group.Go(func() {
			for !done.Load() {
				least := kept.Load()
				reader, err := view()
				var seqs []uint64
				if err == nil {
					seqs, err = intact(reader, 2)
				}
				if err != nil || int64(len(seqs)) < least {
					t.Errorf("%d messages (%v), want at least %d", len(seqs), err, least)
					return
				}
			}
		})
	}
	repeat(func() (journal.Reader, error) { return s, nil })
	repeat(func() (journal.Reader, error) {
		backup, err := open(dir.Copy(), Options{})
		if err != nil {
			return nil, err
		}
		return backup, backup.Found(Identity{}, voters(1))
	})
	repeat(func() (journal.Reader, error) {
		follower, err := open(crashfs.New(), Options{})
		if err != nil {
			return nil, err
		}
		return follower, transfer(s, follower)
	})
	defer group.Wait()
	defer done.Store(true)
	for round := uint64(1); round <= 600; round++ {
		check(t, commit(s, append(put(1, 1, 20), put(2, round, round)...)))
		check(t, commit(s, settle(1, 1, 20)))
		kept.Add(1)
		if round%50 == 0 {
			poll.Until(t, "the waste is gone", func() bool { u := s.Usage(); return u.DiskBytes < 8*testSegment+2*u.LiveBytes })
		}
	}
}

func TestLoneSmallFileIsNotCopiedForEver(t *testing.T) {
	s := segmentSet{segmentSize: 8000}
	candidates := []candidate{{id: 1, size: 39, live: 32}}
	for id := range uint32(10) { // wasteful together, but each too full to copy
		candidates = append(candidates, candidate{id: 2 + id, size: 8000, live: 7000})
	}
	if victims := s.victims(candidates, 0, true); len(victims) != 0 {
		t.Fatalf("picked %v", victims)
	}
	if victims := s.victims(append(candidates, candidate{id: 20, size: 39, live: 32}), 0, true); len(victims) != 2 {
		t.Fatalf("picked %v, want the two small files", victims)
	}
}

func TestAFolderThatTakesNoNewFilesIsRefusedAtTheStart(t *testing.T) {
	dir := crashfs.New()
	s, err := open(dir, Options{})
	check(t, err)
	check(t, s.Close())
	dir.SetHook(func(op crashfs.Op, _ string) error {
		if op == crashfs.Create {
			return syscall.EACCES
		}
		return nil
	})
	if _, err := open(dir, Options{}); !errors.Is(err, syscall.EACCES) {
		t.Errorf("got %v", err)
	}
}

func TestVolumeRootIsNotTakenForItsDataFolder(t *testing.T) {
	for used, given := range map[string]string{"data": "", "": "data"} {
		root := t.TempDir()
		check(t, os.Mkdir(filepath.Join(root, "data"), 0o700))
		used, given := filepath.Join(root, used), filepath.Join(root, given)
		check(t, openIdle(t, disk.OS(used)).Close())
		before, _ := os.ReadDir(given)
		_, openErr := Open(disk.OS(given), Options{})
		for _, err := range []error{openErr, Expect(disk.OS(given))} {
			if err == nil || !strings.Contains(err.Error(), "but "+used+"/ does") {
				t.Errorf("with the data in %s, %s gave %v", used, given, err)
			}
		}
		if after, _ := os.ReadDir(given); len(after) != len(before) {
			t.Errorf("the refusal left %v", after)
		}
	}
}
