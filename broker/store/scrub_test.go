package store

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/store/disk"
)

func TestDamageThatNobodyReadsIsFoundAndReportedWhileItIsStored(t *testing.T) {
	for kind, spoil := range map[string]func(dir disk.Dir, name string, at int) disk.Dir{
		"a changed byte": func(dir disk.Dir, name string, at int) disk.Dir {
			edit(t, dir, name, func(data []byte) { data[at]++ })
			return dir
		},
		"a bad sector": func(dir disk.Dir, name string, at int) disk.Dir { return badSectorDir{dir, name, int64(at)} },
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := sampleFolder(t)
			name, at := find(t, dir, body(1, 50))
			var log bytes.Buffer
			s, err := Open(spoil(dir, name, at), Options{SegmentSize: testSegment, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			check(t, err)
			defer s.Close()
			check(t, s.Found(Identity{}, voters(1)))
			time.Sleep(time.Hour) // many rounds
			synctest.Wait()
			if s.Damaged() != 1 || strings.Count(log.String(), "stored data is damaged") != 1 {
				t.Fatalf("%s: %d segments are damaged, and the log is %q", kind, s.Damaged(), &log)
			}

			check(t, commit(s, settle(1, 1, sampleCheckpointed/2)))
			time.Sleep(time.Hour)
			if s.Damaged() != 0 || s.Err() != nil {
				t.Fatalf("%s: with nothing live in it, %d segments are damaged (%v)", kind, s.Damaged(), s.Err())
			}
		})
	}
}

func TestTheScrubTakesSmallStepsAndMissesNothing(t *testing.T) {
	dir := disk.OS(t.TempDir())
	s, err := open(dir, Options{SegmentSize: 2 * scrubStep})
	check(t, err)
	defer s.Close()
	var last uint64
	for ; s.Usage().Segments < 2; last += 1000 {
		check(t, commit(s, put(1, last+1, last+1000)))
	}
	name, at := find(t, dir, body(1, last-1000))
	for _, at := range []int{at, 0} { // the last message, and the header
		edit(t, dir, name, func(data []byte) { data[at]++ })
		id, _ := storedSegment(name)
		s.damaged.remove(id)
		next := s.scrub(0)
		if at > 0 && (s.Damaged() > 0 || next.Offset() > 3*scrubStep/2) {
			t.Fatalf("one step went as far as offset %d", next.Offset())
		}
		s.scrub(next)
		if s.Damaged() != 1 {
			t.Fatalf("the damage at offset %d was missed", at)
		}
	}
}
