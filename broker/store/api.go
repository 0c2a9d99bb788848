// Package store keeps one segmented log on disk that is both the Raft log and
// the message store, and the state that its committed entries add up to.
package store

import (
	"errors"
	"io"
	"log/slog"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
)

// ErrFull reports that the volume has no room. Nothing was changed, and the call may be repeated.
var ErrFull = errors.New("the volume is full")

// Options tune a Store. The zero value is right for production.
type Options struct {
	Logger      *slog.Logger
	SegmentSize int64 // 0 picks one to suit the volume
}

// Identity says which member of which group a folder belongs to. It is zero in a new folder.
type Identity struct {
	Group string
	Node  uint64
}

// Membership is the group as of an applied entry.
type Membership struct {
	Conf   *raftpb.ConfState
	Roster []byte // opaque to the store
}

// Usage is what the store holds and what room is left.
type Usage struct {
	DiskBytes, LiveBytes, Messages int64
	Segments                       int
}

// Store is safe for concurrent use: one goroutine may Append while another
// applies and others read.
type Store struct {
	raft.Storage
	journal.State
}

// Open locks and recovers a folder, creating it if need be. The state is that of
// the last checkpoint: give Applied to raft.Config, and Raft hands back the rest.
func Open(path string, options Options) (*Store, error) { return nil, errors.ErrUnsupported }

// OpenDir is Open on any file system.
func OpenDir(dir disk.Dir, options Options) (*Store, error) { return nil, errors.ErrUnsupported }

// Close stops background work and releases the folder.
func (s *Store) Close() error { return errors.ErrUnsupported }

// Failed is closed when a write or sync has failed. The process must then end.
func (s *Store) Failed() <-chan struct{} { return nil }

// Err is the cause of Failed.
func (s *Store) Err() error { return errors.ErrUnsupported }

// Identity returns what Found or Reset recorded.
func (s *Store) Identity() Identity { return Identity{} }

// Salvaged reports that the folder was made by Salvage, and must not act as its
// former self: call Found before starting Raft on it.
func (s *Store) Salvaged() bool { return false }

// Found atomically starts a group from whatever the folder holds: nothing, or a
// survivor's whole log. The result is a snapshot one entry and one term past the
// old log, with this membership. Raft must not be running.
func (s *Store) Found(id Identity, members Membership) error { return errors.ErrUnsupported }

// Reset atomically discards everything and records a new identity, with which to
// join a group. Raft must not be running.
func (s *Store) Reset(id Identity) error { return errors.ErrUnsupported }

// Append stores a hard state (which may be nil) and entries, replacing any at or
// after the first one's index, with one sync. A change of commit index alone
// costs no I/O. Nothing is kept of the arguments. Every error but ErrFull is final.
func (s *Store) Append(state *raftpb.HardState, entries []*raftpb.Entry) error {
	return errors.ErrUnsupported
}

// Apply adds committed entries, already appended, to the state. It does no I/O
// and keeps nothing of them. Changes of configuration go to ApplyMembership instead.
func (s *Store) Apply(entries ...*raftpb.Entry) error { return errors.ErrUnsupported }

// ApplyMembership applies the configuration change at index, given its outcome.
func (s *Store) ApplyMembership(index uint64, members Membership) error {
	return errors.ErrUnsupported
}

// Applied is the index of the last applied entry.
func (s *Store) Applied() uint64 { return 0 }

// Membership is the group as of Applied.
func (s *Store) Membership() Membership { return Membership{} }

// Retain asks that entries from index on stay readable for followers, as far as
// limit bytes behind the log's end and while the volume has room. Until it is
// called, applied entries go at each checkpoint. It is cheap.
func (s *Store) Retain(index uint64, limit int64) {}

// Space is the room left on the volume. It costs one system call.
func (s *Store) Space() (disk.Space, error) { return disk.Space{}, errors.ErrUnsupported }

// Usage sums up what is stored.
func (s *Store) Usage() Usage { return Usage{} }

// Outgoing is a frozen state on its way to a follower.
type Outgoing struct {
	Metadata *raftpb.SnapshotMetadata
}

// OpenSnapshot freezes the state at Applied. That may be later than what
// Snapshot, which gives metadata alone, told Raft: send this Metadata in its
// place. Later entries are retained until Close.
func (s *Store) OpenSnapshot() (*Outgoing, error) { return nil, errors.ErrUnsupported }

// Send streams the snapshot, once.
func (o *Outgoing) Send(w io.Writer) error { return errors.ErrUnsupported }

// Close lets go of the snapshot.
func (o *Outgoing) Close() {}

// Incoming is a snapshot that is on disk but not in force.
type Incoming struct {
	Metadata *raftpb.SnapshotMetadata
}

// ReceiveSnapshot reads exactly what Send wrote, beside the running state.
func (s *Store) ReceiveSnapshot(r io.Reader) (*Incoming, error) { return nil, errors.ErrUnsupported }

// Install atomically and durably replaces the log, state and membership with the
// snapshot, and stores the hard state (which may be nil) with it. Applying an
// entry that the snapshot covers does nothing.
func (s *Store) Install(in *Incoming, state *raftpb.HardState) error { return errors.ErrUnsupported }

// Discard removes a snapshot, unless it was installed.
func (in *Incoming) Discard() {}

// Scratch implements journal.Scratch.
type Scratch struct{ journal.Scratch }

// OpenScratch empties a folder of scratch files. It creates nothing until used.
func OpenScratch(path string) (*Scratch, error) { return nil, errors.ErrUnsupported }

// Close removes the files.
func (s *Scratch) Close() error { return errors.ErrUnsupported }
