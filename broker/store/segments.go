package store

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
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
	cacheSize   int64
	lastID      *atomic.Uint32
	format      atomic.Uint32 // of the files that are made from now on
	indexFailed func(error)
	damaged     *damageList
	inMemory    atomic.Int64 // the size of the segments that could not be written
	released    atomic.Bool

	// applyMu makes its holder the index's writer, which may wait for the disk. No reader takes it.
	applyMu sync.Mutex

	mu       sync.RWMutex
	index    *index.Index // is replaced only with applyMu held too
	segments map[uint32]*segment.File
	meter    *meter
}

func (s *segmentSet) init(dir disk.Dir, options Options, indexFailed func(error)) {
	s.indexFailed = indexFailed
	s.dir, s.segmentSize, s.cacheSize = dir, options.SegmentSize, options.CacheSize
	s.lastID, s.damaged = new(atomic.Uint32), newDamageList(options.Logger)
	s.index, s.segments = s.newIndex(), map[uint32]*segment.File{}
}

func (s *segmentSet) newIndex() *index.Index {
	x := index.New(s.dir.Temp, s.cacheSize)
	x.OnUnreadable(s.indexFailed)
	return x
}

func (s *segmentSet) currentIndex() *index.Index {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index
}

// reclaim takes a step through what purges have left of the index, and reports whether there was any.
func (s *segmentSet) reclaim() (bool, error) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	return s.index.Reclaim()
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
		err = errors.Join(err, s.destroy(s.take(id)))
	}
	return err
}

// take returns a segment that it has taken out of the set.
func (s *segmentSet) take(id uint32) *segment.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.segments[id]
	delete(s.segments, id)
	s.damaged.remove(id)
	return file
}

// destroy deletes a file, as soon as those who have acquired it are done.
func (s *segmentSet) destroy(file *segment.File) error {
	return file.Retire(func() error {
		if file.Name == "" {
			s.inMemory.Add(-file.Size())
			return nil
		}
		return s.removeFile(file.Name)
	})
}

func (s *segmentSet) removeFile(name string) error {
	if s.released.Load() { // The folder may be another's by now. The next start removes the file.
		return nil
	}
	if err := s.dir.Remove(name); !errors.Is(err, fs.ErrNotExist) {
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
	s.released.Store(true)
	s.mu.Lock()
	segments, state := s.segments, s.index
	s.segments = map[uint32]*segment.File{}
	s.mu.Unlock()
	state.Close()
	for _, file := range segments {
		file.Release()
	}
}

// FindIDs implements journal.IDReader.
func (s *segmentSet) FindIDs(set journal.IDSet, digests []journal.Digest, visit func(i int, id journal.ID)) error {
	return s.currentIndex().IDs.FindIDs(set, digests, visit)
}

// ScanIDs implements journal.IDReader.
func (s *segmentSet) ScanIDs(set journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	return s.currentIndex().IDs.ScanIDs(set, from, visit)
}

// IDSets sums up every set of ids, in order. It does no I/O.
func (s *segmentSet) IDSets() []journal.IDSetInfo { return s.currentIndex().IDs.Sets() }

// Delayed implements journal.DelayReader.
func (s *segmentSet) Delayed(lane journal.LaneID, from journal.DueKey, visit func(seq uint64, note journal.Note) bool) error {
	return s.currentIndex().Delays.Delayed(lane, from, visit)
}
