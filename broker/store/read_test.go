package store

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
)

// countingDir counts the bytes that pass through its files.
type countingDir struct {
	disk.Dir
	read, written atomic.Int64
}

func (d *countingDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return countingFile{file, d}, err
}

func (d *countingDir) Create(name string) (disk.File, error) {
	file, err := d.Dir.Create(name)
	return countingFile{file, d}, err
}

type countingFile struct {
	disk.File
	dir *countingDir
}

func (f countingFile) ReadAt(buffer []byte, offset int64) (int, error) {
	f.dir.read.Add(int64(len(buffer)))
	return f.File.ReadAt(buffer, offset)
}

func (f countingFile) WriteAt(data []byte, offset int64) (int, error) {
	f.dir.written.Add(int64(len(data)))
	return f.File.WriteAt(data, offset)
}

func TestSelectFetchesOnlyWhatIsTaken(t *testing.T) {
	dir := &countingDir{Dir: crashfs.New()}
	s := openIdle(t, dir)
	b := journal.Batch{Data: put(1, 1, 10)}
	b.Put(make([]byte, 1<<20), 1, journal.Placement{Lane: 1, Seq: 11})
	b.Data = append(b.Data, put(1, 12, 20)...)
	b.Put(make([]byte, 1<<20), 1, journal.Placement{Lane: 1, Seq: 21})
	check(t, commit(s, append(b.Data, put(1, 22, 30)...)))

	dir.read.Store(0)
	var visited int
	check(t, s.Select(1, 0, math.MaxUint64, func(seq uint64, size int, _ journal.Note) journal.Choice {
		switch {
		case seq == 21:
			return journal.Stop
		case size == 1<<20:
			return journal.Skip
		}
		return journal.Take
	}, func(seq uint64, payload []byte) bool {
		visited++
		return bytes.Equal(payload, body(1, seq))
	}))
	if read := dir.read.Load(); visited != 19 || read > 21*512 {
		t.Fatalf("%d bytes were read for %d messages, want 19 of 512 bytes", read, visited)
	}
}

func TestDamageWithholdsOnlyItsMessages(t *testing.T) {
	dir := sampleFolder(t)
	name, at := find(t, dir, body(1, 50))
	edit(t, dir, name, func(data []byte) { data[at]++ })
	_, unreadable := find(t, dir, body(1, 60))
	s := openIdle(t, badSectorDir{dir, name, int64(unreadable)})
	var damaged []uint64
	var sound int
	check(t, s.Read(1, 0, math.MaxUint64, func(seq uint64, payload []byte) bool {
		if payload == nil {
			damaged = append(damaged, seq)
		} else if bytes.Equal(payload, body(1, seq)) {
			sound++
		}
		return true
	}))
	if !slices.Equal(damaged, []uint64{50, 60}) || sound != sampleMessages-2 || s.Damaged() != 1 {
		t.Fatalf("%v are damaged and %d sound, and %d segments are reported", damaged, sound, s.Damaged())
	}
}

func TestMeterVisitsWhatChanged(t *testing.T) {
	s := openIdle(t, crashfs.New())
	check(t, commit(s, append(put(1, 1, 10), put(2, 1, 20)...)))
	meter := s.Meter()
	defer meter.Close()
	expect := func(want ...journal.LaneUsage) {
		t.Helper()
		got := map[journal.LaneID]journal.LaneUsage{}
		meter.Changes(func(usage journal.LaneUsage) { got[usage.ID] = usage })
		if len(got) != len(want) || slices.ContainsFunc(want, func(u journal.LaneUsage) bool { return got[u.ID] != u }) {
			t.Fatalf("got %v, want %v", slices.Collect(maps.Values(got)), want)
		}
	}
	const each = 512 + 32
	expect(journal.LaneUsage{ID: 1, Bytes: 10 * each, Unshared: 10 * each}, journal.LaneUsage{ID: 2, Bytes: 20 * each, Unshared: 20 * each})
	expect()
	b := journal.Batch{Data: settle(1, 1, 10)}
	b.Put(make([]byte, 1000), 1, journal.Placement{Lane: 3, Seq: 1}, journal.Placement{Lane: 4, Seq: 1})
	check(t, commit(s, b.Data))
	expect(journal.LaneUsage{ID: 1}, journal.LaneUsage{ID: 3, Bytes: 532, Unshared: 1032}, journal.LaneUsage{ID: 4, Bytes: 532, Unshared: 1032})
}
