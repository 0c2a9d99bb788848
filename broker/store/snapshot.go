package store

import (
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

// A snapshot is an image, and then the frames of each segment that it lists. The
// receiver writes those at the same offsets in files of its own, so the index
// holds there too, and a payload that many lanes share is sent once.

// Outgoing is a frozen state on its way to a follower.
type Outgoing struct {
	Metadata *raftpb.SnapshotMetadata

	store *Store
	image image
	files []*segment.File // not yet sent, in the order listed
}

// OpenSnapshot freezes the state at Applied. That may be later than what
// Snapshot, which gives metadata alone, told Raft: send this Metadata in its
// place. Later entries are retained until Close.
func (s *Store) OpenSnapshot() (*Outgoing, error) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.usable(); err != nil {
		return nil, err
	}
	o := &Outgoing{store: s}
	s.logMu.Lock()
	o.image.appliedState = s.appliedState
	s.outgoing[o] = struct{}{}
	s.logMu.Unlock()
	o.Metadata, o.image.view = o.image.metadata(), s.index.View()
	o.image.Segments, _ = list(s.segments, o.image.view.Needs)
	for _, entry := range o.image.Segments {
		o.files = append(o.files, s.acquire(entry.ID))
	}
	return o, nil
}

// Send streams the snapshot, once, verifying what it reads.
func (o *Outgoing) Send(w io.Writer) error {
	if o.image.view == nil {
		return errors.New("the snapshot was already sent or closed")
	}
	out := segment.NewEncoder(w, formatOf(o.image.Level))
	err := o.image.write(out, out.Err)
	o.closeView()
	if err != nil {
		return err
	}
	for _, entry := range o.image.Segments {
		for frames := o.files[0].Frames(segment.HeaderSize, entry.Size); frames.Offset() < entry.Size; {
			frame, err := frames.Next()
			if err != nil {
				return o.store.noteDamage(entry.ID, err)
			}
			out.Add(frame.Kind, nil, frame.Body)
			if out.Err() != nil {
				return out.Err()
			}
		}
		o.files[0].Release()
		o.files = o.files[1:]
	}
	return out.Flush()
}

// Close lets go of the snapshot. It must not run during Send.
func (o *Outgoing) Close() {
	for _, file := range o.files {
		file.Release()
	}
	o.files = nil
	o.closeView()
	o.store.logMu.Lock()
	delete(o.store.outgoing, o)
	o.store.logMu.Unlock()
	chans.Signal(o.store.changed)
}

func (o *Outgoing) closeView() {
	if o.image.view != nil {
		o.image.view.Close()
		o.image.view = nil
	}
}

// Incoming is a snapshot that is on disk but not in force.
type Incoming struct {
	Metadata *raftpb.SnapshotMetadata

	store        *Store
	appliedState appliedState
	index        *index.Index
	segments     map[uint32]*segment.File
}

// ReceiveSnapshot reads exactly what Send wrote, beside the running state. It
// returns ErrFull at once if the volume cannot hold both.
func (s *Store) ReceiveSnapshot(r io.Reader) (*Incoming, error) {
	in := &Incoming{store: s, index: s.newIndex(), segments: map[uint32]*segment.File{}}
	err := in.receive(r)
	if err == nil {
		return in, nil
	}
	in.Discard()
	if isFull(err) {
		err = fmt.Errorf("%w: %w", ErrFull, err)
	} else if segment.IsDamage(err) {
		err = errors.New(err.Error()) // a broken stream says nothing against this folder
	}
	return nil, fmt.Errorf("receiving a snapshot: %w", err)
}

func (in *Incoming) receive(r io.Reader) error {
	s := in.store
	frames, err := segment.NewDecoder(r, "the stream")
	if err != nil {
		return err
	}
	im := imageReader{index: in.index, renumber: func(uint32) uint32 { return s.lastID.Add(1) }}
	for !im.done {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		if err := im.take(frame); err != nil {
			return err
		}
	}
	needed := in.index.Totals().EncodedSize // for its checkpoint
	for _, entry := range im.Segments {
		needed += entry.Size
	}
	if space, err := s.Space(); err != nil {
		return err
	} else if needed > space.Free {
		return fmt.Errorf("%w: it takes %d bytes, and %d are free", ErrFull, needed, space.Free)
	}
	for _, entry := range im.Segments {
		if err := in.receiveSegment(frames, im.numbers[entry.ID], entry.Size, formatOf(im.Level)); err != nil {
			return err
		}
	}
	in.appliedState, in.Metadata = im.appliedState, im.metadata()
	return nil // Install syncs the folder before it writes a checkpoint
}

func (in *Incoming) receiveSegment(frames *segment.Decoder, id uint32, size int64, format segment.Format) error {
	if err := in.store.usable(); err != nil {
		return err
	}
	w, err := segment.Create(in.store.dir, segmentName(id, dataSuffix), format)
	if err != nil {
		return err
	}
	in.segments[id] = w.File
	if err := w.Reserve(size - w.Offset()); err != nil {
		return err
	}
	for w.Offset() < size {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		w.Add(frame.Kind, nil, frame.Body)
		if err := w.Pace(); err != nil {
			return err
		}
	}
	if w.Offset() != size {
		return errMalformed
	}
	return w.Sync()
}

// Discard removes a snapshot, unless it was installed.
func (in *Incoming) Discard() {
	for _, file := range in.segments {
		_ = in.store.destroy(file) // the next start removes what is left
	}
	in.forget()
}

// abandon closes the files, and leaves the next start to decide whether they count.
func (in *Incoming) abandon() {
	for _, file := range in.segments {
		file.Release()
	}
	in.forget()
}

func (in *Incoming) forget() {
	if in.index != nil {
		in.index.Close()
	}
	in.index, in.segments = nil, nil
}
