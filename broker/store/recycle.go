package store

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

// The log writes over segments that it no longer needs. Their blocks are allocated and written, so a sync has no
// metadata to commit and takes about half as long. Deleting a file can also hold up other syncs for milliseconds.
const (
	maxSpares = 2
	// Only the latest segments are kept. An older one may have left the page cache, and would be read as it is overwritten.
	recentSegments = 8
	// spareLifetime is how long an idle store keeps them.
	spareLifetime = 3 * time.Second
)

// retire takes dead segments out of the set. It keeps some as spares unless room is short, and deletes the rest.
func (s *Store) retire(ids []uint32, short bool) (err error) {
	for _, id := range ids {
		wanted := !short && !s.damaged.has(id) && s.lastID.Load()-id < recentSegments
		file := s.take(id)
		// The first release would take a spare's old bytes for damage.
		if !wanted || !strings.HasSuffix(file.Name, logSuffix) || file.Format == segment.FirstFormat {
			err = errors.Join(err, s.destroy(file))
			continue
		}
		err = errors.Join(err, file.Retire(func() error { return s.keepSpare(id) }))
	}
	return err
}

// keepSpare renames a closed segment, so that nothing takes it for part of the log. A start removes all spares.
func (s *Store) keepSpare(id uint32) error {
	name, spare := segmentName(id, logSuffix), segmentName(id, spareSuffix)
	if len(s.spares) == maxSpares || s.released.Load() {
		return s.removeFile(name)
	}
	if err := s.dir.Rename(name, spare); isFull(err) || errors.Is(err, fs.ErrNotExist) {
		return s.removeFile(name)
	} else if err != nil {
		return s.fail(err)
	}
	select {
	case s.spares <- spare:
		chans.Signal(s.changed) // The last reader may be a backup, which ends after maintenance has gone idle.
		return nil
	default:
		return s.removeFile(spare)
	}
}

// createLogSegment makes an empty segment, from a spare if there is one. Nothing is synced but a spare's new header.
func (s *Store) createLogSegment() (uint32, *segment.Writer, error) {
	select {
	case spare := <-s.spares:
		id := s.lastID.Add(1)
		name := segmentName(id, logSuffix)
		w, err := segment.Recycle(s.dir, spare, name, s.currentFormat())
		if err == nil {
			return id, w, nil
		}
		err = errors.Join(err, s.removeFile(spare), s.removeFile(name))
		if !errors.Is(err, fs.ErrNotExist) { // Somebody who needed room may have deleted it.
			return 0, nil, err
		}
	default:
	}
	return s.create(logSuffix)
}

// hasSpares reports whether dropSpares would free any room.
func (s *Store) hasSpares() bool {
	next := s.prepared.Load()
	return len(s.spares) > 0 || next != nil && next.Recycled
}

// dropSpares deletes the spares, and the prepared segment if it was one.
func (s *Store) dropSpares() (err error) {
	if next := s.prepared.Load(); next != nil && next.Recycled {
		err = s.dropPreparedSegment()
	}
	for {
		select {
		case spare := <-s.spares:
			err = errors.Join(err, s.removeFile(spare))
		default:
			return err
		}
	}
}

func isSpare(name string) bool {
	_, ok := segmentID(name, spareSuffix)
	return ok
}
