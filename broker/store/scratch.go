package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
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

var (
	_ journal.Scratch = (*Scratch)(nil)
	_ journal.Source  = (*Scratch)(nil)
)

const (
	// Records wait in chunks of about this size, each of which becomes a frame.
	scratchChunkSize = 256 << 10
	// maxScratchQueued is how much may wait before Throttle blocks.
	maxScratchQueued = 4 << 20
	// scratchCloseTimeout is how long Close waits for the disk.
	scratchCloseTimeout = 2 * time.Second
	maxOpenScratchFiles = 16
)

// lastScratchID numbers the files of every Scratch. One that was closed on a hung
// disk may wake up beside its successor, and must not touch that one's files.
var lastScratchID atomic.Uint32

// Scratch implements journal.Scratch: segments and an index as in a Store, with
// no log, no checkpoint and no sync. A goroutine of its own writes them, and
// always leaves a segment's worth of the volume free for the log.
type Scratch struct {
	segmentSet
	watched     *disk.Watched
	queue       writeQueue
	wakeCleaner chan struct{}
	cleaner     sync.WaitGroup
	failure     atomic.Pointer[error] // of the index
	closed      chan error            // receives the outcome of removing the files

	// applyMu guards these.
	current    *segment.Writer // nil until something is put
	currentID  uint32
	decoder    journal.Decoder
	unreviewed int64 // bytes settled since the segments were looked over
}

// OpenScratch empties a folder of scratch files. It creates nothing until used,
// not even the folder. Its cache is a quarter of a Store's with the same options.
func OpenScratch(path string, options Options) (*Scratch, error) {
	return openScratch(lazyDir{disk.OS(path)}, options)
}

// A lazyDir is a folder that is made along with its first file.
type lazyDir struct{ disk.OS }

func (d lazyDir) Create(name string) (disk.File, error) {
	if err := os.MkdirAll(string(d.OS), 0o770); err != nil {
		return nil, err
	}
	return d.OS.Create(name)
}

func (d lazyDir) Temp() (disk.TempFile, error) {
	if err := os.MkdirAll(string(d.OS), 0o770); err != nil {
		return nil, err
	}
	return d.OS.Temp()
}

func (d lazyDir) Space() (disk.Space, error) {
	space, err := d.OS.Space()
	if parent := filepath.Dir(string(d.OS)); errors.Is(err, fs.ErrNotExist) && parent != string(d.OS) {
		return lazyDir{disk.OS(parent)}.Space()
	}
	return space, err
}

func openScratch(dir disk.Dir, options Options) (*Scratch, error) {
	names, err := dir.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		if _, ours := segmentID(name, scratchSuffix); ours {
			if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	if err := options.complete(dir); err != nil {
		return nil, err
	}
	options.CacheSize /= 4
	s := &Scratch{watched: disk.Watch(dir), wakeCleaner: make(chan struct{}, 1), closed: make(chan error, 1)}
	s.init(disk.LimitOpen(s.watched, maxOpenScratchFiles, false), options, s.fail)
	s.lastID = &lastScratchID
	s.queue.init()
	s.cleaner.Go(s.runCleaner)
	go s.runWriter()
	return s, nil
}

// Apply implements journal.Scratch.
func (s *Scratch) Apply(batch *journal.Batch) { s.queue.push(batch.Data) }

// Buffered implements journal.Scratch.
func (s *Scratch) Buffered() int64 { return s.inMemory.Load() }

// Throttle implements journal.Scratch.
func (s *Scratch) Throttle(done <-chan struct{}) { s.queue.throttle(done) }

// Stalled is how long the oldest call to the disk has been in progress, or zero.
func (s *Scratch) Stalled() time.Duration { return s.watched.Stalled() }

// flush waits until the records applied so far can be read.
func (s *Scratch) flush() error {
	if !s.queue.flush() {
		return ErrClosed
	}
	return s.err()
}

// Read implements journal.Reader.
func (s *Scratch) Read(lane journal.LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error {
	return s.Select(lane, from, to, nil, visit)
}

// Select implements journal.Reader.
func (s *Scratch) Select(lane journal.LaneID, from, to uint64, choose journal.Chooser, visit func(seq uint64, payload []byte) bool) error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.segmentSet.Select(lane, from, to, choose, visit)
}

// Progress implements journal.Scratch.
func (s *Scratch) Progress() journal.Progress { return s.queue.position() }

// ScanIDs implements journal.IDReader.
func (s *Scratch) ScanIDs(set journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.segmentSet.ScanIDs(set, from, visit)
}

// Delayed implements journal.DelayReader.
func (s *Scratch) Delayed(lane journal.LaneID, from journal.DueKey, visit func(seq uint64, note journal.Note) bool) error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.segmentSet.Delayed(lane, from, visit)
}

func (s *Scratch) runWriter() {
	for chunk := s.queue.next(); chunk != nil; chunk = s.queue.next() {
		if s.err() == nil {
			s.fail(s.store(chunk))
		}
		s.queue.done(chunk)
	}
	s.cleaner.Wait()
	err := s.remove(slices.Collect(maps.Keys(s.segments))...)
	s.releaseAll()
	s.closed <- err
	close(s.closed)
}

// store writes a batch and applies it to the index.
func (s *Scratch) store(batch []byte) error {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	var at index.Position
	if s.hasPuts(batch) {
		var err error
		at, err = s.write(batch)
		if err != nil {
			at = s.keepInMemory(batch)
		}
	}
	before := s.index.Totals().LiveBytes
	err := s.index.Apply(batch, at)
	live := s.index.Totals().LiveBytes

	s.unreviewed += max(before-live, 0)
	if at != 0 {
		s.unreviewed += max(int64(len(batch))-max(live-before, 0), 0)
	}
	if s.index.WantsReclaim() || s.unreviewed > s.segmentSize/8 || s.unreviewed > 0 && (live == 0 || s.Damaged() > 0) {
		chans.Signal(s.wakeCleaner)
	}
	return err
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
	if err := s.checkRoom(int64(len(batch)) + s.segmentSize); err != nil {
		return 0, err
	}
	if s.current == nil || s.current.Offset() >= s.segmentSize {
		id, w, err := s.create(scratchSuffix)
		if err != nil {
			return 0, err
		}
		s.add(id, w.File)
		s.currentID, s.current = id, w
	}
	w := s.current
	at := index.At(s.currentID, w.Offset()+segment.HeadSize)
	w.Add(kindBatch, nil, batch)
	if err := w.Publish(); err != nil {
		s.current = nil // Its end is in doubt, but what came before is not.
		return 0, err
	}
	return at, nil
}

// keepInMemory makes a segment of a batch that the disk has refused. The cleaner tries it again.
func (s *Scratch) keepInMemory(batch []byte) index.Position {
	id, file := s.lastID.Add(1), segment.InMemory(kindBatch, batch)
	s.add(id, file)
	if s.inMemory.Add(file.Size()) == file.Size() {
		chans.Signal(s.wakeCleaner)
	}
	return index.At(id, segment.HeaderSize+segment.HeadSize)
}

// fail ends all reading, because the index can no longer be trusted. It is reported as damage.
func (s *Scratch) fail(cause error) {
	if cause == nil {
		return
	}
	err := fmt.Errorf("the index of the scratch files is damaged: %w", cause)
	if s.failure.CompareAndSwap(nil, &err) {
		s.damaged.add(0, err)
		s.damaged.logger.Error("stored data is damaged", "error", err)
	}
}

func (s *Scratch) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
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
