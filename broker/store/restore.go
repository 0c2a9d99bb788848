package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

// restoringName is in a folder from before the first file of a restore until after the last.
const restoringName = "restoring"

// leftovers may be in a folder that counts as empty. They are the file system's, and those of a node that has run there.
var leftovers = []string{"lost+found", "scratch", "peers.json"}

// Restore's refusals of a folder.
var (
	ErrHoldsBroker = errors.New("it holds a broker's data, which a restore never overwrites")
	ErrNotEmpty    = errors.New("it is not empty")
)

// checkRestored refuses a folder that would pass for an empty or a damaged one.
func checkRestored(dir disk.Dir) error {
	names, _ := dir.List()
	if slices.Contains(names, restoringName) {
		return fmt.Errorf("a restore into %s did not finish; run it again, or empty the folder", dir.Path(""))
	}
	return nil
}

// A Restoration fills a folder with what a Frozen state wrote.
type Restoration struct {
	store *Store
	image imageReader
}

// Restore has fill call ReadImage and then AddSegment for each segment. The folder then starts as a new
// group of one, as a salvaged one does. After an error it is empty, and after a crash no broker opens it.
func Restore(dir disk.Dir, fill func(*Restoration) error) (err error) {
	if err := checkVacant(dir); err != nil {
		return err // A running broker's folder is refused for its data, and not for its lock.
	}
	s, err := lock(dir, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.release()) }()
	if err := checkVacant(dir); err != nil {
		return err
	}
	r := &Restoration{store: s, image: imageReader{index: s.index, renumber: func(id uint32) uint32 { return id }}}
	if err := r.run(fill); err != nil {
		if stuck := r.erase(); stuck != nil {
			return errors.Join(err, stuck)
		}
		return errors.Join(err, r.unmark())
	}
	return r.unmark()
}

// checkVacant accepts an empty folder, an unfinished restore, and the folder of a node that never joined a group.
func checkVacant(dir disk.Dir) error {
	names, err := dir.List()
	if err != nil || slices.Contains(names, restoringName) {
		return err
	}
	isStore := slices.Contains(names, checkpointName)
	if isStore && neverJoined(dir) {
		return nil
	}
	if slices.ContainsFunc(names, isStoredSegment) {
		return fmt.Errorf("%s: %w", dir.Path(""), ErrHoldsBroker)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(leftovers, name) }); i >= 0 {
		return fmt.Errorf("%s: %w: it holds %q", dir.Path(""), ErrNotEmpty, names[i])
	}
	return nil
}

// neverJoined needs only the checkpoint, since a node writes one whenever it takes on an identity.
func neverJoined(dir disk.Dir) bool {
	file, err := segment.Open(dir, checkpointName)
	if err != nil {
		return false
	}
	defer file.Release()
	frame, err := file.Frames(segment.HeaderSize, file.Size()).Next()
	in := imageReader{renumber: func(id uint32) uint32 { return id }}
	return err == nil && frame.Kind == kindManifest && in.take(frame) == nil && in.Identity == Identity{} && in.Applied == 0
}

func (r *Restoration) run(fill func(*Restoration) error) error {
	s := r.store
	mark, err := s.dir.Create(restoringName)
	if err != nil {
		return err
	}
	if err := errors.Join(mark.Close(), s.dir.Sync(), r.erase()); err != nil {
		return err
	}
	if err := fill(r); err != nil {
		return err
	}
	for _, entry := range r.image.Segments {
		if file := s.segments[entry.ID]; file == nil || file.Size() != entry.Size {
			return fmt.Errorf("%w: the index needs %d bytes of segment %d", ErrDamaged, entry.Size, entry.ID)
		}
	}
	state := r.image.appliedState
	state.Salvaged = true
	return s.replace(state, hardState{Term: state.AppliedTerm}, s.index, s.segments)
}

func (r *Restoration) erase() error {
	dir := r.store.dir
	names, err := dir.List()
	for _, name := range names {
		if isStoredSegment(name) || slices.Contains([]string{checkpointName, checkpointTemp, syncedName, ballastName}, name) {
			err = errors.Join(err, dir.Remove(name))
		}
	}
	return errors.Join(err, dir.Sync())
}

func (r *Restoration) unmark() error {
	return errors.Join(r.store.dir.Remove(restoringName), r.store.dir.Sync())
}

// ReadImage reads what Frozen.WriteImage wrote. It returns ErrFull at once if the volume cannot hold the segments.
func (r *Restoration) ReadImage(from io.Reader, name string) error {
	s := r.store
	if err := readImage(&r.image, from, name); err != nil {
		return err
	}
	needed := s.index.Totals().EncodedSize
	for _, entry := range r.image.Segments {
		needed += entry.Size
		s.lastID.Store(max(s.lastID.Load(), entry.ID))
	}
	space, err := s.dir.Space()
	if err == nil && needed > space.Free {
		return fmt.Errorf("%w: the backup takes %d bytes, and %s has %d free", ErrFull, needed, s.dir.Path(""), space.Free)
	}
	return err
}

// readImage reads a stream to its end, where the stream may have a check of its own.
func readImage(image *imageReader, from io.Reader, name string) error {
	in := bufio.NewReaderSize(from, 256<<10)
	frames, err := segment.NewDecoder(in, name)
	if err != nil {
		return err
	}
	for !image.done {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		if err := image.take(frame); err != nil {
			return err
		}
	}
	_, err = io.Copy(io.Discard, in)
	return err
}

// AddSegment stores a whole segment. Several calls may run at once.
func (r *Restoration) AddSegment(id uint32, from io.Reader) error {
	return r.store.addCopy(id, from, disk.File.Sync)
}

// addCopy adds a segment that holds exactly these bytes.
func (s *segmentSet) addCopy(id uint32, from io.Reader, finish func(disk.File) error) error {
	name := segmentName(id, dataSuffix)
	out, err := s.dir.Create(name)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(io.NewOffsetWriter(out, 0), from, make([]byte, 256<<10))
	if err == nil {
		err = finish(out)
	}
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	file, err := segment.Open(s.dir, name)
	if err == nil {
		s.add(id, file)
	}
	return err
}
