package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

func contents(t testing.TB, dir disk.Dir, name string) []byte {
	t.Helper()
	size, err := fileSize(dir, name)
	check(t, err)
	file, err := dir.Open(name)
	check(t, err)
	defer file.Close()
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	check(t, err)
	return data
}

func overwrite(t testing.TB, dir disk.Dir, name string, data []byte) {
	t.Helper()
	file, err := dir.Create(name)
	check(t, err)
	_, err = file.WriteAt(data, 0)
	check(t, errors.Join(err, file.Close()))
}

func edit(t testing.TB, dir disk.Dir, name string, change func([]byte)) {
	t.Helper()
	data := contents(t, dir, name)
	change(data)
	overwrite(t, dir, name, data)
}

// find returns the last file that holds some bytes, and where.
func find(t testing.TB, dir disk.Dir, wanted []byte) (string, int) {
	t.Helper()
	names, _ := dir.List()
	for _, name := range slices.Backward(names) {
		if at := bytes.Index(contents(t, dir, name), wanted); at >= 0 {
			return name, at
		}
	}
	t.Fatalf("%.32q is in no file", wanted)
	return "", 0
}

const (
	sampleCheckpointed = 300 // messages before the checkpoint
	sampleMessages     = 600
	perEntry           = 10
)

// sampleFolder has a definition, a note and two segments' worth of messages on each side of its checkpoint.
func sampleFolder(t testing.TB) *crashfs.FS {
	dir := crashfs.New()
	s := openIdle(t, dir)
	var b journal.Batch
	b.Set("queue", []byte("its definition"))
	b.Annotate(1, 1, journal.Note{Attempts: 3})
	for seq := uint64(1); seq <= sampleMessages; seq += perEntry {
		check(t, commit(s, append(put(1, seq, seq+perEntry-1), b.Data...)))
		b.Data = nil
		if seq+perEntry-1 == sampleCheckpointed {
			check(t, s.checkpoint(false))
		}
	}
	check(t, s.Close())
	return dir
}

// salvaged checks that a report is true to what Salvage wrote, and returns the seqs that are missing.
func salvaged(t *testing.T, dir disk.Dir) (report *Report, missing []uint64) {
	t.Helper()
	to := crashfs.New()
	report, err := Salvage(dir, to)
	check(t, err)
	to = to.PowerCut(rand.New(rand.NewPCG(1, 1)))
	if again, err := Check(to); err != nil || len(again.Damage) > 0 {
		t.Fatalf("the salvaged folder checks as %+v (%v)", again, err)
	}
	s := openIdle(t, to)
	if !s.Salvaged() || !slices.Equal(s.Lanes(), report.Lanes) {
		t.Fatalf("salvaged is %v, with %v; the report says %v", s.Salvaged(), s.Lanes(), report.Lanes)
	}
	check(t, s.Found(Identity{"new", 1}, voters(1)))
	seqs, err := intact(s, 1)
	check(t, err)
	for seq := uint64(1); seq <= sampleMessages; seq++ {
		if _, found := slices.BinarySearch(seqs, seq); !found {
			missing = append(missing, seq)
		}
	}
	return report, missing
}

// Whichever byte changes, the start is refused or a read fails, unless it does
// not matter. Salvage then saves all but what it names.
func TestNoChangedByteGoesUnnoticed(t *testing.T) {
	t.Parallel()
	sample, random := sampleFolder(t), rand.New(rand.NewPCG(1, 3))
	names, _ := sample.List()
	for round := range 200 {
		dir, name, at := sample.Copy(), names[round%len(names)], 0
		edit(t, dir, name, func(data []byte) {
			used := len(bytes.TrimRight(data, "\x00"))
			at = []int{random.IntN(used), random.IntN(100), used - 1 - random.IntN(100)}[random.IntN(3)]
			data[at] ^= 1 << random.IntN(8)
		})
		where := fmt.Sprintf("byte %d of %s", at, name)
		report, missing := salvaged(t, dir)
		var named []uint64
		for _, lost := range report.LostMessages {
			for seq := lost.First; seq <= lost.Last; seq++ {
				named = append(named, seq)
			}
		}
		for _, lost := range report.LostEntries {
			for seq := (lost.First-1)*perEntry + 1; seq <= sampleMessages && (lost.Last == 0 || seq <= lost.Last*perEntry); seq++ {
				named = append(named, seq)
			}
		}
		slices.Sort(named)
		if !slices.Equal(missing, named) || (len(missing) > 0 && len(report.Damage) == 0) {
			t.Fatalf("%s: %v are missing, but the report is %+v", where, missing, report)
		}
		if at >= segment.HeaderSize && (len(missing) > perEntry || len(report.Metadata) != 1 || report.MetadataInDoubt) {
			t.Fatalf("%s: too much was lost: %+v", where, report)
		}

		var log strings.Builder
		s, err := open(dir, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		var seqs []uint64
		if err == nil {
			check(t, s.Found(Identity{}, voters(1)))
			seqs, err = intact(s, 1)
		}
		if err == nil && len(seqs) != sampleMessages {
			t.Fatalf("%s: %d messages are left, with no error", where, len(seqs))
		}
		if err != nil && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error()+log.String(), name) || len(report.Damage) == 0) {
			t.Fatalf("%s: got %v, and the report is %+v", where, err, report)
		}
	}
}

func TestMissingOrShortFileStopsTheStart(t *testing.T) {
	sample := sampleFolder(t)
	names, _ := sample.List()
	lastLog, _ := find(t, sample, body(1, sampleMessages))
	for _, name := range names {
		removed, short := sample.Copy(), sample.Copy()
		check(t, removed.Remove(name))
		overwrite(t, short, name, contents(t, sample, name)[:200])
		for _, dir := range []*crashfs.FS{removed, short} {
			if dir == short && name == lastLog {
				continue // this is what a torn tail looks like
			}
			before := dir.Used()
			_, err := Open(dir, Options{})
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "warren check") || dir.Used() != before {
				t.Errorf("%s: got %v", name, err)
			}
			report, missing := salvaged(t, dir)
			if name == checkpointName && (len(missing) > 0 || !report.Rebuilt || !report.MetadataInDoubt || len(report.Metadata) != 1) {
				t.Errorf("without the checkpoint, %v are missing and the report is %+v", missing, report)
			} else if name != checkpointName && len(report.LostMessages)+len(report.LostEntries) == 0 {
				t.Errorf("%s: no loss is reported", name)
			}
		}
	}
}

func TestTornTailIsCutButDamageIsNot(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	check(t, commit(s, put(1, 1, 10)))
	check(t, commit(s, put(1, 11, 20)))
	spoil := func(seq uint64) disk.Dir {
		spoilt := dir.Copy()
		name, at := find(t, spoilt, body(1, seq))
		edit(t, spoilt, name, func(data []byte) { clear(data[at : at+512]) })
		return spoilt
	}
	wantCount(t, openIdle(t, spoil(15)), 1, 10)
	if _, err := open(spoil(5), Options{}); !errors.Is(err, ErrDamaged) {
		t.Fatalf("with a later append after it, got %v", err)
	}
	check(t, s.maintain())
	if _, err := open(spoil(15), Options{}); !errors.Is(err, ErrDamaged) {
		t.Fatalf("once the store had been idle, got %v", err)
	}
}

func TestDamageDoesNotStopCompactionElsewhere(t *testing.T) {
	dir := sampleFolder(t)
	name, at := find(t, dir, body(1, 2))
	edit(t, dir, name, func(data []byte) { data[at]++ })
	s := openIdle(t, dir)
	for seq := uint64(1); seq < sampleMessages; seq += 50 {
		check(t, commit(s, settle(1, seq+1, seq+49)))
	}
	check(t, s.maintain())
	wantCount(t, s, 1, sampleMessages/50)
	if usage := s.Usage(); usage.Damaged != 1 || usage.Segments > 4 {
		t.Fatalf("the usage is %+v", usage)
	}
}

// badSectorDir is a folder in which one byte cannot be read.
type badSectorDir struct {
	disk.Dir
	name string
	at   int64
}

func (d badSectorDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	if name == d.name {
		file = badSectorFile{file, d.at}
	}
	return file, err
}

type badSectorFile struct {
	disk.File
	at int64
}

func (f badSectorFile) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset <= f.at && f.at < offset+int64(len(buffer)) {
		return 0, &fs.PathError{Op: "read", Err: syscall.EIO}
	}
	return f.File.ReadAt(buffer, offset)
}

func TestUnreadableBlockCostsOnlyItsMessages(t *testing.T) {
	dir := sampleFolder(t)
	name, at := find(t, dir, body(1, 50))
	report, missing := salvaged(t, badSectorDir{dir, name, int64(at)})
	want := LostMessages{1, missing[0], missing[len(missing)-1], int64(len(missing))}
	if len(missing) > 9 || !slices.Contains(missing, 50) || !slices.Equal(report.LostMessages, []LostMessages{want}) {
		t.Fatalf("%v are missing, and the report is %+v", missing, report)
	}
	if _, err := Salvage(dir, sampleFolder(t)); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("salvaging over another store gave %v", err)
	}
}

// FuzzFolder changes one frame of a sound folder, and then either leaves its
// checksums wrong or mends them, which takes the change on to the parsers.
func FuzzFolder(f *testing.F) {
	sample := crashfs.New()
	s, err := open(sample, Options{SegmentSize: 2 << 10})
	check(f, err)
	w := workload{Rand: rand.New(rand.NewPCG(5, 5))}
	for step := range 16 {
		check(f, commit(s, w.batch()))
		if step == 10 {
			s.Retain(8, 1<<20)
			check(f, s.checkpoint(false))
		}
	}
	check(f, s.Close())
	names, _ := sample.List()
	for i := range 4 * len(names) {
		f.Add(uint8(i), uint8(i/2), uint16(i*7), []byte{0xff, byte(i)}, i%3 > 0)
	}
	f.Add(uint8(13), uint8(2), uint16(81), []byte{0x80}, true) // A record is no longer what the checkpoint says.
	f.Fuzz(func(t *testing.T, file, frame uint8, at uint16, patch []byte, mend bool) {
		dir, name := sample.Copy(), names[int(file)%len(names)]
		data := contents(t, dir, name)
		if mend {
			data = withPatchedFrame(t, data, int(frame), int(at), patch)
		} else {
			copy(data[int(at)%len(data):], patch)
		}
		overwrite(t, dir, name, data)

		to := crashfs.New()
		if _, err := Salvage(dir, to); err == nil {
			if report, err := Check(to); err != nil || len(report.Damage) > 0 {
				t.Fatalf("the salvaged folder checks as %+v (%v)", report, err)
			}
		}
		if s, err := open(dir, Options{SegmentSize: 2 << 10}); err == nil && s.Found(Identity{}, voters(1)) == nil {
			for _, lane := range s.Lanes() {
				_ = s.Read(lane.ID, lane.First, lane.Last, func(uint64, []byte) bool { return true })
			}
		}
	})
}

func withPatchedFrame(t *testing.T, data []byte, frame, at int, patch []byte) []byte {
	in, err := segment.NewDecoder(bytes.NewReader(data), "")
	check(t, err)
	var patched bytes.Buffer
	out := segment.NewEncoder(&patched, segment.FirstFormat)
	for i := 0; ; i++ {
		next, err := in.Next()
		if err != nil {
			check(t, out.Flush())
			return patched.Bytes()
		}
		if i == frame%8 {
			copy(next.Body[at%len(next.Body):], patch)
		}
		out.Add(next.Kind, nil, next.Body)
	}
}

// spoiltPagesDir is a folder whose temporary files give back other bytes than they were given.
type spoiltPagesDir struct{ disk.Dir }

func (d spoiltPagesDir) Temp() (disk.TempFile, error) {
	file, err := d.Dir.Temp()
	return spoiltPages{file}, err
}

type spoiltPages struct{ disk.TempFile }

func (f spoiltPages) ReadAt(buffer []byte, offset int64) (int, error) {
	defer func() { buffer[len(buffer)/2]++ }()
	return f.TempFile.ReadAt(buffer, offset)
}

func TestDamagedPageOfTheIndexEndsTheStoreAndLosesNothing(t *testing.T) {
	const count = 60_000
	var b journal.Batch
	for seq := range uint64(count) {
		b.Put([]byte("payload"), 1, journal.Placement{Lane: 1, Seq: seq + 1})
	}
	readAll := func(reader journal.Reader) (sound int, err error) {
		err = reader.Read(1, 0, count, func(_ uint64, payload []byte) bool {
			sound++
			return payload != nil
		})
		return sound, err
	}
	dir := crashfs.New()
	s, err := open(spoiltPagesDir{dir}, Options{CacheSize: testCache})
	check(t, err)
	check(t, commit(s, b.Data))
	if _, err := readAll(s); err == nil || s.Close() == nil {
		t.Fatalf("the read gave %v, and the store's error is %v", err, s.Err())
	}
	if sound, err := readAll(openIdle(t, dir)); sound != count {
		t.Fatalf("after a restart %d messages are there (%v)", sound, err)
	}

	scratch, err := openScratch(spoiltPagesDir{crashfs.New()}, Options{CacheSize: testCache})
	check(t, err)
	defer scratch.Close()
	scratch.Apply(&b)
	if _, err := readAll(scratch); err == nil || scratch.Damaged() == 0 {
		t.Fatalf("the read of scratch gave %v, and %d files are reported", err, scratch.Damaged())
	}
}
