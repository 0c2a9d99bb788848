package store

import (
	"errors"
	"io"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
)

// fanOut puts one payload for each seq in all of lanes 0 to lanes-1. It reads as lane 0's.
func fanOut(lanes int, first, last uint64) []byte {
	var b journal.Batch
	for seq := first; seq <= last; seq++ {
		var placements []journal.Placement
		for lane := range journal.LaneID(lanes) {
			placements = append(placements, journal.Placement{Lane: lane, Seq: seq})
		}
		b.Put(body(0, seq), 1, placements...)
	}
	return b.Data
}

func TestEmptyingFanoutQueuesInTurnCopiesNothing(t *testing.T) {
	const lanes, count = 20, 2000
	dir := &countingDir{Dir: crashfs.New()}
	s, err := open(dir, Options{SegmentSize: testSegment, CacheSize: testCache})
	check(t, err)
	defer s.Close()
	for seq := uint64(1); seq <= count; seq += 20 {
		check(t, commit(s, fanOut(lanes, seq, seq+19)))
	}
	check(t, s.maintain())
	stored := dir.written.Swap(0)
	for lane := journal.LaneID(1); lane < lanes; lane++ {
		check(t, commit(s, settle(lane, 1, count)))
		check(t, s.maintain())
	}
	wantCount(t, s, 0, count)
	if written, live := dir.written.Load(), s.Usage().LiveBytes; written > stored/4 || live != count*(512+32) {
		t.Fatalf("%d bytes were written for %d stored, and %d are said to be live", written, stored, live)
	}
}

func TestCompactionWritesASmallMultipleOfWhatItFrees(t *testing.T) {
	const lanes, count = 20, 400
	fs := crashfs.New()
	dir := &countingDir{Dir: fs}
	s := openIdle(t, dir)
	for seq := uint64(1); seq <= count; seq++ {
		var batch []byte
		for lane := range journal.LaneID(lanes) {
			batch = append(batch, put(lane, seq, seq)...)
		}
		check(t, commit(s, batch))
	}
	check(t, s.maintain())
	before := fs.Used()
	dir.written.Store(0)
	for lane := journal.LaneID(1); lane < lanes; lane++ {
		check(t, commit(s, settle(lane, 1, count)))
		check(t, s.maintain())
	}
	if written, freed := dir.written.Load(), before-fs.Used(); freed < before*3/4 || written > 3*freed {
		t.Fatalf("%d bytes were written to free %d of %d", written, freed, before)
	}
}

// Something else takes all that is free, and again whenever there is more, while messages keep coming.
func TestVolumeThatIsKeptFullStillDrains(t *testing.T) {
	t.Run("large messages", func(t *testing.T) { drainVolumeThatIsKeptFull(t, 512, 1500) })
	t.Run("messages smaller than their acknowledgements", func(t *testing.T) { drainVolumeThatIsKeptFull(t, 16, 4000) })
}

func drainVolumeThatIsKeptFull(t *testing.T, size int, count uint64) {
	const lanes = 3
	dir := crashfs.New()
	s := openIdle(t, dir)
	maintain := func() {
		if err := s.maintain(); !isFull(err) {
			check(t, err)
		}
		dir.SetCapacity(dir.Used())
	}
	for seq := uint64(1); seq <= count; seq++ {
		var b journal.Batch
		for lane := range journal.LaneID(lanes) {
			b.Put(make([]byte, size), 1, journal.Placement{Lane: lane, Seq: seq})
		}
		check(t, commit(s, b.Data))
	}
	maintain()
	full := dir.Used()
	var late uint64
	for ; ; late++ {
		err := commit(s, put(lanes, late+1, late+1))
		if errors.Is(err, ErrFull) {
			break
		}
		check(t, err)
		maintain()
	}
	if late*512 < testSegment/2 {
		t.Fatalf("only %d messages that were on their way found room", late)
	}
	check(t, s.Close())
	s = openIdle(t, dir)
	wantCount(t, s, lanes, int(late))

	// The acknowledgements, one to an entry, take several times the whole ballast.
	for lane := range journal.LaneID(lanes) {
		for seq := uint64(1); seq <= count; seq++ {
			check(t, commit(s, settle(lane, seq, seq)))
			maintain()
		}
	}
	var b journal.Batch
	b.Drop(lanes)
	b.Unset("queue")
	check(t, commit(s, b.Data))
	maintain()
	if used := dir.Used(); used > 5*testSegment {
		t.Fatalf("%d bytes of %d are still in use", used, full)
	}
}

func TestMaintenanceLeavesTheReserveAlone(t *testing.T) {
	const reserve, count = 2 * testSegment, 2000
	dir := crashfs.New()
	s, err := open(dir, Options{SegmentSize: testSegment, DiskReserve: func(int64) int64 { return reserve }})
	check(t, err)
	defer s.Close()
	for seq := uint64(1); seq <= count; seq++ {
		check(t, commit(s, append(put(1, seq, seq), put(2, seq, seq)...)))
	}
	check(t, s.maintain())
	check(t, commit(s, settle(1, 1, count)))
	before, least := dir.Used(), int64(reserve)
	dir.SetCapacity(before + reserve)
	dir.SetHook(func(crashfs.Op, string) error {
		space, _ := dir.Space()
		least = min(least, space.Free)
		return nil
	})
	check(t, s.maintain())
	if dir.Used() > before-6*testSegment || least < reserve-testSegment/8 {
		t.Fatalf("%d bytes of %d are in use, and at one time only %d were free", dir.Used(), before, least)
	}
}

// openFilesDir counts the files that are open.
type openFilesDir struct {
	disk.Dir
	open, most int
}

func (d *openFilesDir) Open(name string) (disk.File, error)   { return d.count(d.Dir.Open(name)) }
func (d *openFilesDir) Create(name string) (disk.File, error) { return d.count(d.Dir.Create(name)) }

func (d *openFilesDir) count(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	d.open++
	d.most = max(d.most, d.open)
	return openFile{file, d}, nil
}

type openFile struct {
	disk.File
	dir *openFilesDir
}

func (f openFile) Close() error {
	f.dir.open--
	return f.File.Close()
}

func TestFewFilesAreOpenHoweverLongTheBacklog(t *testing.T) {
	const count = 4 * maxOpenSegments * 8
	fs := crashfs.New()
	dir, followerDir := &openFilesDir{Dir: fs}, &openFilesDir{Dir: crashfs.New()}
	options := Options{SegmentSize: 4 << 10}
	s, err := open(dir, options)
	check(t, err)
	for seq := uint64(1); seq <= count; seq += 8 {
		check(t, commit(s, put(1, seq, seq+7)))
	}
	check(t, s.Close())
	s, err = open(dir, options)
	check(t, err)
	defer s.Close()
	check(t, s.Found(Identity{}, voters(1)))
	wantCount(t, s, 1, count)

	// A snapshot outlasts a purge of all that it holds.
	out, err := s.OpenSnapshot()
	check(t, err)
	check(t, commit(s, settle(1, 0, math.MaxUint64)))
	check(t, s.maintain())
	r, w := io.Pipe()
	sent := make(chan error)
	go func() { sent <- out.Send(w) }()
	follower := openIdle(t, followerDir)
	in, err := follower.ReceiveSnapshot(r)
	check(t, err)
	check(t, errors.Join(<-sent, follower.Install(in, nil)))
	out.Close()
	wantCount(t, follower, 1, count)
	if names, _ := fs.List(); max(dir.most, followerDir.most) > maxOpenSegments+2 || len(names) > 4 {
		t.Fatalf("%d and %d files were open at once, and %d are left", dir.most, followerDir.most, len(names))
	}
}

func TestEntriesInMemoryAreBoundedHoweverLargeTheCheckpoint(t *testing.T) {
	s, err := open(crashfs.New(), Options{CacheSize: 64 << 10})
	check(t, err)
	defer s.Close()
	for range minEntriesPerCheckpoint {
		check(t, commit(s, nil))
	}
	_, err = s.maintainOnce()
	check(t, err)
	if first, _ := s.FirstIndex(); first <= minEntriesPerCheckpoint {
		t.Fatalf("the log still starts at %d", first)
	}
}

func TestLargeMessageIsHeldOnceByCompactionAndNeverByTheScrub(t *testing.T) {
	const size = 8 << 20
	s, err := open(disk.OS(t.TempDir()), Options{SegmentSize: 2 * size})
	check(t, err)
	defer s.Close()
	for seq := uint64(1); seq <= 7; seq++ {
		var b journal.Batch
		b.Put(make([]byte, size), 1, journal.Placement{Lane: 1, Seq: seq})
		check(t, commit(s, b.Data))
	}
	allocated := func(work func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if bytes := allocated(func() { s.scrub(0) }); bytes > size/4 {
		t.Errorf("the scrub allocated %d bytes", bytes)
	}
	check(t, commit(s, settle(1, 2, 2)))
	if bytes := allocated(func() { check(t, s.compact([]candidate{{id: 1}}, size, false)) }); bytes > 5*size/4 || s.index.LiveIn(1) > 0 {
		t.Errorf("compaction allocated %d bytes, and left %d", bytes, s.index.LiveIn(1))
	}
	check(t, s.Read(1, 1, 1, func(_ uint64, payload []byte) bool {
		if len(payload) != size {
			t.Errorf("the copy has %d bytes", len(payload))
		}
		return true
	}))
}

func TestScratchLeavesRoomAndWritesWhenThereIsSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2000
		dir := crashfs.New()
		dir.SetCapacity(8 * testSegment)
		s, err := openScratch(dir, Options{SegmentSize: testSegment})
		check(t, err)
		defer s.Close()
		for seq := uint64(1); seq <= count; seq += 20 {
			s.Apply(&journal.Batch{Data: put(1, seq, seq+19)})
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		wantCount(t, s, 1, count)
		if space, _ := dir.Space(); space.Free < testSegment*7/8 || s.Buffered() < count*512-8*testSegment {
			t.Fatalf("%d bytes are free, and %d in memory", space.Free, s.Buffered())
		}
		dir.SetCapacity(1 << 30)
		time.Sleep(time.Minute)
		wantCount(t, s, 1, count)
		if s.Buffered() != 0 {
			t.Fatalf("%d bytes are still in memory", s.Buffered())
		}
	})
}

// Replica asks these under the lock that its heartbeats need.
func TestHungDiskHoldsUpNoQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, thaw := crashfs.New(), make(chan struct{})
		s := openIdle(t, dir)
		check(t, commit(s, put(1, 1, 10)))
		var hung atomic.Bool
		dir.SetHook(func(_ crashfs.Op, name string) error {
			if strings.HasPrefix(name, ballastName) {
				hung.Store(true)
				<-thaw
			}
			return nil
		})
		go func() { _ = s.maintain() }()
		time.Sleep(time.Minute)
		_, err := s.Space()
		check(t, err)
		wantCount(t, s, 1, 10)
		if !hung.Load() || s.Stalled() != time.Minute || s.Usage().Messages != 10 {
			t.Errorf("hung is %v, for %v", hung.Load(), s.Stalled())
		}
		close(thaw)
		synctest.Wait()
	})
}
