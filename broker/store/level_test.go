package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

func setLevel(level journal.Level) []byte {
	var b journal.Batch
	b.SetLevel(level)
	return b.Data
}

// folderFormat is the highest format among the files that a start reads.
func folderFormat(t *testing.T, dir disk.Dir) (format segment.Format) {
	t.Helper()
	names, _ := dir.List()
	for _, name := range names {
		if name == checkpointName || isStoredSegment(name) {
			format = max(format, segment.Format(le.Uint16(contents(t, dir, name)[6:])))
		}
	}
	return format
}

func TestFormatRisesBeforeTheLevelIsLogged(t *testing.T) {
	dir := sampleFolder(t)
	s := openIdle(t, dir)
	check(t, s.checkpoint(false))
	if format := folderFormat(t, dir); format != 1 || s.Level() != journal.Level1 || bytes.Contains(contents(t, dir, checkpointName), []byte(`"level"`)) {
		t.Fatalf("at level %d the folder is in format %d, or its checkpoint names a level", s.Level(), format)
	}

	// Wherever the power fails, a folder that holds the record is in the new format.
	var cuts []*crashfs.FS
	random := rand.New(rand.NewPCG(1, 1))
	cut := func(crashfs.Op, string) error {
		for range 4 {
			cuts = append(cuts, dir.PowerCut(random))
		}
		return nil
	}
	dir.SetHook(cut)
	entry := newEntry(s.Applied()+1, 1, append(put(2, 1, 1), setLevel(journal.Level2)...))
	check(t, s.Append(nil, []*raftpb.Entry{entry}))
	if s.Level() != journal.Level1 {
		t.Fatal("the level rose before its record was applied")
	}
	check(t, s.Apply(entry))
	check(t, s.checkpoint(false))
	dir.SetHook(nil)
	levels := map[journal.Level]int{}
	for _, after := range cuts {
		level := openIdle(t, after).Level()
		if format := folderFormat(t, after); format < formatOf(level) {
			t.Fatalf("a folder at level %d is in format %d", level, format)
		}
		levels[level]++
	}
	if levels[journal.Level1] == 0 || levels[journal.Level2] == 0 {
		t.Fatalf("the cuts left only %v", levels)
	}
}

func TestLevelOutlivesItsRecord(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	check(t, commit(s, append(setLevel(journal.Level2), put(1, 1, 10)...)))
	check(t, s.Found(Identity{"group", 1}, voters(1)))

	followerDir, noCheckpoint, salvagedDir := crashfs.New(), dir.Copy(), crashfs.New()
	check(t, transfer(s, openIdle(t, followerDir)))
	check(t, noCheckpoint.Remove(checkpointName))
	_, err := Salvage(noCheckpoint, salvagedDir)
	check(t, err)
	for name, dir := range map[string]*crashfs.FS{"a new group": dir, "a snapshot": followerDir, "salvage": salvagedDir} {
		if level, format := openIdle(t, dir.Copy()).Level(), folderFormat(t, dir); level != journal.Level2 || format != 2 {
			t.Errorf("after %s the level is %d and the format %d", name, level, format)
		}
	}
}

func TestLogThatWasCutShortIsNotTakenForATornOne(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	check(t, commit(s, setLevel(journal.Level2)))
	check(t, commit(s, put(1, 1, 10)))
	check(t, commit(s, put(1, 11, 20)))
	check(t, s.maintain())
	dir = dir.Copy()
	name, at := find(t, dir, body(1, 15))
	overwrite(t, dir, name, contents(t, dir, name)[:at])
	if _, err := open(dir, Options{}); !errors.Is(err, ErrDamaged) {
		t.Fatalf("the start gave %v", err)
	}
	report, err := Salvage(dir, crashfs.New())
	check(t, err)
	if len(report.LostEntries) != 1 || report.Lanes[0].Count != 10 {
		t.Fatalf("the report is %+v", report)
	}
}
