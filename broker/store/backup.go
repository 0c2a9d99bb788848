package store

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/segment"
)

// roomCheckInterval is how often a Frozen state looks at the room on the volume.
const roomCheckInterval = 50 * time.Millisecond

// ErrNeedsRoom ends a backup that keeps files which the store wants to delete.
var ErrNeedsRoom = errors.New("the broker's volume is nearly full, and needs the room of the files that the backup was still to read")

// Frozen is the state as of one applied entry, held for a backup. Unlike a
// snapshot it retains no later entries, so what it keeps on disk never grows.
type Frozen struct {
	Identity Identity
	Applied  uint64
	Level    journal.Level
	Messages int64
	// Segments are those that hold a live message, oldest first.
	Segments []SegmentInfo

	store  *Store
	image  image
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	files map[uint32]*segment.File // not yet released
}

// SegmentInfo describes the beginning of a segment, which later appends do not change.
type SegmentInfo struct {
	ID uint32
	// Salt tells the file from any other that has had its number.
	Salt uint32
	Size int64
	// Log says that entries were appended to it.
	Log bool
}

// Freeze holds the state at Applied until Close. The context that it returns ends if the
// store closes or needs the room, and the caller must then Close at once.
func (s *Store) Freeze(ctx context.Context) (context.Context, *Frozen, error) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.usable(); err != nil {
		return nil, nil, err
	}
	state := s.lastApplied()
	f := &Frozen{
		Identity: state.Identity, Applied: state.Applied, Level: s.Level(), Messages: s.index.Totals().Messages,
		store: s, files: map[uint32]*segment.File{},
	}
	// The group and its members stay behind, so that no restored folder can pose as one of them.
	f.image.appliedState = appliedState{Level: state.Level, Applied: state.Applied, AppliedTerm: state.AppliedTerm}
	f.image.view = s.index.View()
	f.image.Segments, _ = list(s.segments, f.image.view.Needs)
	for _, entry := range f.image.Segments {
		file := s.acquire(entry.ID)
		f.files[entry.ID] = file
		f.Segments = append(f.Segments, SegmentInfo{entry.ID, file.Salt(), entry.Size, strings.HasSuffix(entry.Name, logSuffix)})
	}
	ctx, f.cancel = context.WithCancelCause(ctx)
	go f.watch(ctx)
	return ctx, f, nil
}

func (f *Frozen) watch(ctx context.Context) {
	ticker := time.NewTicker(roomCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.store.closing:
			f.cancel(ErrClosed)
		case <-ticker.C:
			if f.inTheWay() {
				f.cancel(ErrNeedsRoom)
			}
		}
	}
}

// inTheWay reports whether it keeps a deleted segment on a volume that is nearly full. The
// first publishers are blocked at one and a half times the reserve, so it gives way before that.
func (f *Frozen) inTheWay() bool {
	s := f.store
	space, err := s.Space()
	if err != nil || space.Free >= 2*s.options.DiskReserve(space.Total)+4*s.segmentSize {
		return false
	}
	f.mu.Lock()
	held := slices.Collect(maps.Keys(f.files))
	f.mu.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.ContainsFunc(held, func(id uint32) bool { return s.segments[id] == nil })
}

// WriteImage writes the metadata, the ids and the index in the format of a checkpoint. It may be called once.
func (f *Frozen) WriteImage(w io.Writer) error {
	defer f.image.view.Close()
	out := segment.NewEncoder(w, formatOf(f.image.Level))
	if err := f.image.write(out, out.Err); err != nil {
		return err
	}
	return out.Flush()
}

// CopySegment writes part of a segment that has not been released. See segment.File.Copy.
func (f *Frozen) CopySegment(w io.Writer, id uint32, from, end int64) error {
	f.mu.Lock()
	file := f.files[id]
	f.mu.Unlock()
	return file.Copy(w, from, end)
}

// ReportDamage has the store treat a segment as damaged, if the error of CopySegment says that it is.
func (f *Frozen) ReportDamage(id uint32, err error) { _ = f.store.noteDamage(id, err) }

// Release lets the store delete a segment.
func (f *Frozen) Release(id uint32) {
	f.mu.Lock()
	file := f.files[id]
	delete(f.files, id)
	f.mu.Unlock()
	if file != nil {
		file.Release()
	}
}

// Close lets go of all that is held. It must not run during another call.
func (f *Frozen) Close() {
	f.cancel(nil)
	f.image.view.Close()
	for _, info := range f.Segments {
		f.Release(info.ID)
	}
}

// Written grows with the log, by about a byte for each that is appended.
func (f *Frozen) Written() int64 {
	s := f.store
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return int64(s.log.End.Segment())*s.segmentSize + min(s.log.End.Offset(), s.segmentSize)
}
