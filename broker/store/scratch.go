package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

var _ journal.Scratch = (*Scratch)(nil)

// Scratch implements journal.Scratch: segments and an index as in a Store, with
// no log, no checkpoint and no sync.
type Scratch struct {
	shelf
	makeDir func() error

	applyMu    sync.Mutex
	current    *segment.Writer // nil until something is put
	currentID  uint32
	decoder    journal.Decoder
	unreviewed int64 // bytes settled since the segments were looked over
	tidying    bool
	closed     bool
	background sync.WaitGroup
}

// OpenScratch empties a folder of scratch files. It creates nothing until used.
func OpenScratch(path string, logger *slog.Logger) (*Scratch, error) {
	return openScratch(disk.OS(path), logger, func() error { return os.MkdirAll(path, 0o770) })
}

func openScratch(dir disk.Dir, logger *slog.Logger, makeDir func() error) (*Scratch, error) {
	names, err := dir.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		if _, ours := segmentID(name, scratchSuffix); ours {
			if err := dir.Remove(name); err != nil {
				return nil, err
			}
		}
	}
	return &Scratch{shelf: newShelf(dir, 0, logger), makeDir: makeDir}, nil
}

// Apply implements journal.Scratch.
func (s *Scratch) Apply(batch *journal.Batch) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	if s.closed {
		return
	}
	var at index.Position
	var inMemory *segment.File
	if s.hasPuts(batch.Data) {
		var err error
		if at, err = s.write(batch.Data); err != nil {
			s.current = nil // its tail is in doubt, but what came before is not
			at, inMemory = index.At(s.lastID.Add(1), 0), segment.InMemory(slices.Clone(batch.Data))
		}
	}

	s.mu.Lock()
	if inMemory != nil {
		s.segments[at.Segment()] = inMemory
	}
	before := s.index.LiveBytes()
	err := s.index.Apply(batch.Data, at)
	live := s.index.LiveBytes()
	s.mu.Unlock()
	if err != nil {
		panic(err) // a Batch cannot encode a malformed record
	}

	s.unreviewed += max(before-live, 0)
	if at != 0 {
		s.unreviewed += max(int64(len(batch.Data))-max(live-before, 0), 0)
	}
	if s.due(live) && !s.tidying {
		s.tidying = true
		s.background.Go(s.tidy)
	}
}

func (s *Scratch) due(live int64) bool {
	return s.unreviewed > s.segmentSize/8 || (s.unreviewed > 0 && (live == 0 || s.Damaged() > 0))
}

func (s *Scratch) hasPuts(batch []byte) bool {
	defer s.decoder.Reset(nil)
	for s.decoder.Reset(batch); s.decoder.Next(); {
		if s.decoder.Kind == journal.KindPut {
			return true
		}
	}
	return false
}

func (s *Scratch) write(batch []byte) (index.Position, error) {
	if s.current == nil || s.current.Offset() >= s.segmentSize {
		if err := s.roll(); err != nil {
			return 0, err
		}
	}
	at := index.At(s.currentID, s.current.Offset()+segment.HeadSize)
	s.current.Add(kindBatch, nil, batch)
	return at, s.current.Publish()
}

func (s *Scratch) roll() error {
	if err := s.makeDir(); err != nil {
		return err
	}
	if s.segmentSize == 0 {
		size, err := pickSegmentSize(s.dir, 0)
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.segmentSize = size
		s.mu.Unlock()
	}
	id, w, err := s.create(scratchSuffix)
	if err != nil {
		return err
	}
	s.add(id, w.File)
	s.currentID, s.current = id, w
	return nil
}

// tidy removes dead segments and compacts sparse ones, for as long as there is cause.
// An error only leaves messages where they are.
func (s *Scratch) tidy() {
	for failed := false; ; {
		dead, victims, stop := s.review(failed)
		if stop {
			return
		}
		_ = s.remove(dead...)
		failed = failed || (len(victims) > 0 && s.compact(victims) != nil)
	}
}

func (s *Scratch) review(skipCompaction bool) (dead []uint32, victims []candidate, stop bool) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.unreviewed = 0
	var candidates []candidate
	for id, file := range s.segments {
		live, current := s.index.LiveIn(id), s.current != nil && id == s.currentID
		switch {
		case live == 0 && (!current || file.Size() > s.segmentSize/32 || s.damaged.has(id)):
			if dead = append(dead, id); current {
				s.current = nil
			}
		case !current && file.Name != "" && !skipCompaction && !s.damaged.has(id):
			candidates = append(candidates, candidate{id, file.Size(), live})
		}
	}
	victims = s.victims(candidates, s.index.LiveBytes(), false)
	s.tidying = !s.closed && len(dead)+len(victims) > 0
	return dead, victims, !s.tidying
}

func (s *Scratch) compact(victims []candidate) error {
	m, err := s.newMover(scratchSuffix)
	for i := 0; err == nil && i < len(victims) && m.out.Offset() < s.segmentSize; i++ {
		err = s.noteDamage(victims[i].id, m.empty(victims[i].id, refuse))
	}
	return err
}

// Close removes the files.
func (s *Scratch) Close() error {
	s.applyMu.Lock()
	s.closed = true
	s.applyMu.Unlock()
	s.background.Wait()
	return s.remove(slices.Collect(maps.Keys(s.segments))...)
}
