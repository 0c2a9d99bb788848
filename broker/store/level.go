package store

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A folder's format is the highest in the headers of its checkpoint and segments.
// Recovery opens all of those before it writes anything, so one header is enough
// to turn an older program away. The log therefore moves on to a segment of the
// new format before it takes the record that raises the feature level.

// formatOf is the format that holds what a feature level writes.
func formatOf(level journal.Level) segment.Format { return segment.Format(max(level, journal.Level1)) }

// Level is the feature level as of Applied. It costs one atomic load.
func (s *Store) Level() journal.Level { return max(journal.Level(s.level.Load()), journal.Level1) }

// RaiseLevel sets the level at which a group is about to be founded. It is Found that stores it.
func (s *Store) RaiseLevel(level journal.Level) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	s.raiseLevel(level)
}

// raiseLevel records an applied level. It needs logMu.
func (s *Store) raiseLevel(level journal.Level) {
	if level > s.Level() {
		s.appliedState.Level = level
		s.level.Store(uint32(level))
	}
}

func (s *segmentSet) currentFormat() segment.Format {
	return max(segment.Format(s.format.Load()), segment.FirstFormat)
}

// raiseFormat needs appendMu, once the store is open.
func (s *Store) raiseFormat(format segment.Format) {
	s.format.Store(uint32(max(format, s.currentFormat())))
}

// raiseFormatFor raises the format to what some entries need. It needs appendMu.
func (s *Store) raiseFormatFor(entries []*raftpb.Entry) error {
	if s.currentFormat() == segment.LatestFormat {
		return nil
	}
	for record := range s.active.records(entries) {
		if record.Kind != journal.KindLevel {
			continue
		}
		if record.Level > journal.MaxLevel {
			return s.fail(fmt.Errorf("an entry raises the feature level to %d, and this release reads up to %d", record.Level, journal.MaxLevel))
		}
		s.raiseFormat(formatOf(record.Level))
	}
	return nil
}
