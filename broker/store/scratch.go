package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

var _ journal.Scratch = (*Scratch)(nil)

const (
	// Records wait in chunks of about this size, each of which becomes a frame.
	scratchChunkSize = 256 << 10
	// maxScratchQueued is how much may wait before Throttle blocks.
	maxScratchQueued = 4 << 20
	// scratchCloseTimeout is how long Close waits for the disk.
	scratchCloseTimeout = 2 * time.Second
)

// lastScratchID numbers the files of every Scratch. One that was closed on a hung
// disk may wake up beside its successor, and must not touch that one's files.
var lastScratchID atomic.Uint32

// Scratch implements journal.Scratch: segments and an index as in a Store, with
// no log, no checkpoint and no sync. A goroutine of its own writes them.
type Scratch struct {
	segmentSet
	watched *disk.Watched
	makeDir func() error
	queue   writeQueue
	closed  chan error // receives the outcome of removing the files

	writeMu    sync.Mutex
	current    *segment.Writer // nil until something is put
	currentID  uint32
	decoder    journal.Decoder
	unreviewed int64 // bytes settled since the segments were looked over
	cleaning   bool
	cleaner    sync.WaitGroup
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
	watched := disk.Watch(dir)
	s := &Scratch{segmentSet: newSegmentSet(watched, 0, logger), watched: watched, makeDir: makeDir, closed: make(chan error, 1)}
	s.lastID = &lastScratchID
	s.queue.init()
	go s.runWriter()
	return s, nil
}

// Apply implements journal.Scratch.
func (s *Scratch) Apply(batch *journal.Batch) { s.queue.push(batch.Data) }

// Buffered implements journal.Scratch.
func (s *Scratch) Buffered() int64 { return s.queue.size.Load() + s.inMemory.Load() }

// Throttle implements journal.Scratch.
func (s *Scratch) Throttle(done <-chan struct{}) { s.queue.throttle(done) }

// Stalled is how long the oldest call to the disk has been in progress, or zero.
func (s *Scratch) Stalled() time.Duration { return s.watched.Stalled() }

// Read implements journal.Reader.
func (s *Scratch) Read(lane journal.LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error {
	return s.Select(lane, from, to, nil, visit)
}

// Select implements journal.Reader. It first waits for the records applied so far.
func (s *Scratch) Select(lane journal.LaneID, from, to uint64, choose func(seq uint64, size int) journal.Choice, visit func(seq uint64, payload []byte) bool) error {
	if !s.queue.flush() {
		return ErrClosed
	}
	return s.segmentSet.Select(lane, from, to, choose, visit)
}

func (s *Scratch) runWriter() {
	for chunk := s.queue.next(); chunk != nil; chunk = s.queue.next() {
		s.store(chunk)
		s.queue.done(chunk)
	}
	s.cleaner.Wait()
	err := s.remove(slices.Collect(maps.Keys(s.segments))...)
	s.releaseAll()
	s.closed <- err
	close(s.closed)
}

// store writes a batch and applies it to the index.
func (s *Scratch) store(batch []byte) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var at index.Position
	var inMemory *segment.File
	if s.hasPuts(batch) {
		var err error
		if at, err = s.write(batch); err != nil {
			s.current = nil // its tail is in doubt, but what came before is not
			at, inMemory = index.At(s.lastID.Add(1), 0), segment.InMemory(slices.Clone(batch))
		}
	}

	s.mu.Lock()
	if inMemory != nil {
		s.segments[at.Segment()] = inMemory
		s.inMemory.Add(inMemory.Size())
	}
	before := s.index.LiveBytes()
	err := s.index.Apply(batch, at)
	live := s.index.LiveBytes()
	s.mu.Unlock()
	if err != nil {
		panic(err) // a Batch cannot encode a malformed record
	}

	s.unreviewed += max(before-live, 0)
	if at != 0 {
		s.unreviewed += max(int64(len(batch))-max(live-before, 0), 0)
	}
	if s.due(live) && !s.cleaning {
		s.cleaning = true
		s.cleaner.Go(s.clean)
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

// clean removes dead segments and compacts sparse ones, for as long as there is cause.
// An error only leaves messages where they are.
func (s *Scratch) clean() {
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
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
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
	s.cleaning = !chans.Closed(s.queue.closing) && len(dead)+len(victims) > 0
	return dead, victims, !s.cleaning
}

func (s *Scratch) compact(victims []candidate) error {
	m, err := s.newCopier(scratchSuffix)
	for i := 0; err == nil && i < len(victims) && m.out.Offset() < s.segmentSize; i++ {
		err = s.noteDamage(victims[i].id, m.empty(victims[i].id, refuse))
	}
	return err
}

// Close ends every wait, and removes the files. If the disk hangs, it returns and leaves that to go on.
func (s *Scratch) Close() error {
	s.queue.close()
	select {
	case err := <-s.closed:
		return err
	case <-time.After(scratchCloseTimeout):
		return errors.New("the disk does not answer")
	}
}
