package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/warren-mq/warren/broker/store/segment"
)

// damageList holds the segments of a segmentSet that could not be read. It has a lock
// of its own, which nests in the segmentSet's, so that asking never waits for a checkpoint.
type damageList struct {
	logger *slog.Logger

	mu    sync.Mutex
	ids   map[uint32]bool
	first error
}

func newDamageList(logger *slog.Logger) *damageList {
	return &damageList{logger: logger, ids: map[uint32]bool{}}
}

// add reports whether the segment is new to the list.
func (d *damageList) add(id uint32, cause error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.first == nil {
		d.first = cause
	}
	known := d.ids[id]
	d.ids[id] = true
	return !known
}

func (d *damageList) has(id uint32) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ids[id]
}

func (d *damageList) remove(id uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.ids, id)
}

// Damaged counts the segments in which damage has been found since the store was
// opened. One ceases to count when it is removed, with nothing live in it.
func (s *segmentSet) Damaged() int {
	s.damaged.mu.Lock()
	defer s.damaged.mu.Unlock()
	return len(s.damaged.ids)
}

// isUnreadable reports whether a read got the wrong bytes or, as from a bad sector, none.
func isUnreadable(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return segment.IsDamage(err) || ok && failed.Op == "read"
}

// noteDamage lists a segment if the error says that it is unreadable, and passes the error through.
func (s *segmentSet) noteDamage(id uint32, err error) error {
	if !isUnreadable(err) {
		return err
	}
	s.mu.RLock()
	news := s.segments[id] != nil && s.damaged.add(id, err)
	s.mu.RUnlock()
	if news {
		s.damaged.logger.Error("stored data is damaged", "error", err)
	}
	return err
}
