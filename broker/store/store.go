// Package store keeps one segmented log on disk that is both the Raft log and
// the message store, and the state that its committed entries add up to.
//
// Entries are appended to segments (append.go) and, once committed, applied to
// an index that points back into them (apply.go), so a payload is written once.
// In the background (maintain.go) a checkpoint records the index, segments with
// nothing live are removed, and the few survivors of others are copied forward
// (compact.go). The log writes over some of the dead ones (recycle.go). Recovery loads the checkpoint and reads the log on from there
// (recover.go). A snapshot is a checkpoint with its segments (snapshot.go), and
// takes the place of the whole state (replace.go). Old segments are slowly read
// for damage (scrub.go). Room is held back for a full volume (ballast.go).
//
// Scratch (scratch.go) keeps transient messages in the same way, without the log.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

// A segment is a fixed share of the volume, within these bounds.
const (
	segmentsPerVolume = 64
	minSegmentSize    = 64 << 10
	maxSegmentSize    = 32 << 20
)

const (
	defaultCacheSize = 24 << 20
	maxCacheSize     = 256 << 20
	// maxOpenSegments is how many are kept open. Others are opened when they are read.
	maxOpenSegments = 64
)

// CacheSizeFor is the CacheSize that suits a process with a memory limit.
func CacheSizeFor(memoryLimit int64) int64 { return min(memoryLimit/20, maxCacheSize) }

// ErrFull reports that the volume has no room. Nothing was changed, and the call may be repeated.
var ErrFull = errors.New("the volume is full")

// ErrDamaged is wrapped by errors that name a file and an offset whose bytes are not as they were written.
var ErrDamaged = segment.ErrDamaged

// Options tune a Store. The zero value is right for production.
type Options struct {
	Logger *slog.Logger
	// DiskReserve gives the free room at which the broker blocks publishers, on
	// a volume of some size. Before it comes to that, the store gives up the
	// entries kept for followers and compacts harder.
	DiskReserve func(volume int64) int64
	// SegmentSize is picked to suit the volume if it is zero.
	SegmentSize int64
	// CacheSize is how much of the index is kept in memory. The rest is in a temporary file.
	CacheSize int64
}

// complete fills in the defaults.
func (o *Options) complete(dir disk.Dir) error {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.DiskReserve == nil {
		o.DiskReserve = func(int64) int64 { return 0 }
	}
	o.CacheSize = cmp.Or(o.CacheSize, defaultCacheSize)
	if o.SegmentSize > 0 {
		o.SegmentSize = min(o.SegmentSize, maxSegmentSize)
		return nil
	}
	space, err := dir.Space()
	o.SegmentSize = min(max(space.Total/segmentsPerVolume, minSegmentSize), maxSegmentSize)
	return err
}

// Identity says which member of which group a folder belongs to. It is zero in a new folder.
type Identity struct {
	Group string `json:"group"`
	Node  uint64 `json:"node"`
}

// Membership is the group as of an applied entry.
type Membership struct {
	Conf   *raftpb.ConfState
	Roster []byte // opaque to the store
}

// Usage is what the store holds.
type Usage struct {
	DiskBytes, LiveBytes, Messages int64
	Segments, Damaged              int
}

// Store is safe for concurrent use: one goroutine may Append while another
// applies and others read. Its locks nest in the order maintenanceMu, appendMu,
// applyMu, mu, logMu. Readers take only the last two, which are never held during I/O.
type Store struct {
	segmentSet
	options        Options
	lock           io.Closer
	watched        *disk.Watched
	ballast        ballast
	checkpointSize atomic.Int64
	starved        atomic.Bool // the log has had to draw on the ballast since the last checkpoint
	recovering     atomic.Bool
	level          atomic.Uint32 // as in appliedState

	maintenanceMu sync.Mutex
	lastSyncedEnd syncedEnd

	appendMu sync.Mutex
	active   activeSegment
	// rolled says that the log has moved to a new segment, and prepared is the one to follow that.
	rolled   atomic.Bool
	prepared atomic.Pointer[activeSegment]
	spares   chan string // their names

	logMu        sync.Mutex
	appliedState appliedState // a change that goes with one to the index needs applyMu too
	log          raftLog
	replayCost   int64 // of the log since the checkpoint
	retainFrom   uint64
	retainLimit  int64
	outgoing     map[*Outgoing]struct{}

	changed, urgent chan struct{} // wake maintenance: soon, and now
	closing, failed chan struct{}
	failure         atomic.Pointer[error]
	closeOnce       sync.Once
	background      sync.WaitGroup
}

// Open locks and recovers a folder. The state is that of the last checkpoint:
// give Applied to raft.Config, and Raft hands back the rest.
func Open(dir disk.Dir, options Options) (*Store, error) {
	s, err := open(dir, options)
	if err != nil {
		return nil, err
	}
	chans.Signal(s.changed)
	s.background.Go(s.runMaintenance)
	s.background.Go(s.runScrub)
	return s, nil
}

// open is Open without the background maintenance.
func open(dir disk.Dir, options Options) (*Store, error) {
	if err := checkFolder(dir); err != nil {
		return nil, err
	}
	s, err := lock(dir, options)
	if err != nil {
		return nil, err
	}
	s.recovering.Store(true)
	err = s.recover()
	s.recovering.Store(false)
	if segment.IsDamage(err) {
		err = fmt.Errorf("%w. Nothing was changed. In a cluster, erase this folder and the node will rejoin; "+
			"otherwise restore a backup, or run `warren check --data-dir %s --salvage-to NEW-FOLDER`", err, dir.Path(""))
	} else if errors.Is(err, segment.ErrNewer) {
		err = fmt.Errorf("%w. Nothing was changed. Run the release that wrote it, or a later one: "+
			"a broker cannot go back once its feature level has risen", err)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

// lock returns an empty Store that holds the folder.
func lock(dir disk.Dir, options Options) (*Store, error) {
	if err := options.complete(dir); err != nil {
		return nil, err
	}
	held, err := dir.Lock()
	if err != nil {
		return nil, err
	}
	s := &Store{
		options:  options,
		lock:     held,
		watched:  disk.Watch(dir),
		outgoing: map[*Outgoing]struct{}{},
		spares:   make(chan string, maxSpares),
		changed:  make(chan struct{}, 1),
		urgent:   make(chan struct{}, 1),
		closing:  make(chan struct{}),
		failed:   make(chan struct{}),
	}
	files := pageDir{disk.LimitOpen(s.watched, maxOpenSegments, true), s}
	s.init(files, options, func(err error) { _ = s.fail(err) }) // A restart builds the index again.
	s.ballast.dir, s.ballast.segmentSize, s.ballast.pagedBytes = s.watched, s.segmentSize, s.pagedBytes
	s.ballast.maintenance.Store(s.segmentSize)
	return s, nil
}

// Close stops background work and releases the folder.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closing)
		s.background.Wait()
		defer s.exclusively()()
		if s.Err() == nil && s.seal() == nil {
			_ = s.fail(s.active.Sync())
			s.writeSyncedEnd()
		}
		err = errors.Join(s.Err(), s.release())
	})
	return err
}

func (s *Store) release() error {
	_ = errors.Join(s.dropSpares(), s.dropPreparedSegment()) // If they stay, the next start removes them.
	s.releaseAll()
	return s.lock.Close()
}

// Closing is closed by Close.
func (s *Store) Closing() <-chan struct{} { return s.closing }

// Failed is closed when a write or sync has failed. The process must then end:
// what the disk holds is unknown until it is recovered.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err is the cause of Failed.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail makes an error final, and returns the first such. It passes nil through.
func (s *Store) fail(cause error) error {
	if cause == nil {
		return nil
	}
	// The cause is not wrapped, lest a failed sync be taken for a full volume and retried.
	err := errors.New("the store has failed: " + cause.Error())
	if s.failure.CompareAndSwap(nil, &err) {
		close(s.failed)
	}
	return s.Err()
}

func (s *Store) failUnlessFull(err error) error {
	if isFull(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return s.fail(err)
}

func (s *Store) usable() error {
	if chans.Closed(s.closing) {
		return ErrClosed
	}
	return s.Err()
}

// Stalled is how long the oldest call to the disk has been in progress, or zero. It never waits.
func (s *Store) Stalled() time.Duration { return s.watched.Stalled() }

// Space is the room left on the volume. It costs one system call.
func (s *Store) Space() (disk.Space, error) {
	space, err := s.dir.Space()
	space.Free = max(space.Free-s.ballast.missing(), 0)
	return space, err
}

// Usage sums up what is stored.
func (s *Store) Usage() Usage {
	usage := Usage{DiskBytes: s.checkpointSize.Load() + s.ballast.size.Load(), Damaged: s.Damaged()}
	usage.DiskBytes += int64(len(s.spares)) * s.segmentSize
	s.mu.RLock()
	defer s.mu.RUnlock()
	totals := s.index.Totals()
	usage.DiskBytes += totals.PagedBytes
	usage.LiveBytes, usage.Messages, usage.Segments = totals.LiveBytes, totals.Messages, len(s.segments)
	for _, file := range s.segments {
		usage.DiskBytes += file.Size()
	}
	return usage
}
