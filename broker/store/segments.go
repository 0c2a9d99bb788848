package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// ErrClosed reports a use after Close.
var ErrClosed = errors.New("the store is closed")

// A segmentSet is an index and the segments that it points into: the part that Store
// and Scratch have in common.
type segmentSet struct {
	dir         disk.Dir
	segmentSize int64
	lastID      *atomic.Uint32
	format      atomic.Uint32 // of the files that are made from now on
	damaged     *damageList
	inMemory    atomic.Int64 // the size of the segments that could not be written

	mu       sync.RWMutex
	index    *index.Index
	segments map[uint32]*segment.File
	meter    *meter
	released bool
}

func newSegmentSet(dir disk.Dir, segmentSize int64, logger *slog.Logger) segmentSet {
	return segmentSet{dir: dir, segmentSize: segmentSize, lastID: new(atomic.Uint32), damaged: newDamageList(logger), index: new(index.Index), segments: map[uint32]*segment.File{}}
}

// create makes a segment, which is not in the set until it is added.
func (s *segmentSet) create(suffix string) (uint32, *segment.Writer, error) {
	id := s.lastID.Add(1)
	w, err := segment.Create(s.dir, segmentName(id, suffix), s.currentFormat())
	return id, w, err
}

func (s *segmentSet) add(id uint32, file *segment.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[id] = file
}

// remove takes segments out of the set and deletes them.
func (s *segmentSet) remove(ids ...uint32) (err error) {
	for _, id := range ids {
		s.mu.Lock()
		file := s.segments[id]
		delete(s.segments, id)
		s.damaged.remove(id)
		s.mu.Unlock()
		err = errors.Join(err, s.destroy(file))
	}
	return err
}

// destroy deletes a file. Those who have acquired it can read on.
func (s *segmentSet) destroy(file *segment.File) error {
	defer file.Release()
	if file.Name == "" {
		s.inMemory.Add(-file.Size())
		return nil
	}
	if err := s.dir.Remove(file.Name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// acquire returns a segment that the caller must release, or nil. It needs mu.
func (s *segmentSet) acquire(id uint32) *segment.File {
	file := s.segments[id]
	if file != nil {
		file.Acquire()
	}
	return file
}

func (s *segmentSet) releaseAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.segments {
		file.Release()
	}
	clear(s.segments)
	s.released = true
}
