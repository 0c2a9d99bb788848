package segment

import (
	"errors"
	"io"

	"github.com/warren-mq/warren/broker/store/disk"
)

const (
	// A bulk writer syncs this often, so that it never leaves the disk a long
	// queue for the log's next sync to wait behind.
	paceSize = 4 << 20
	// Appends under smallAppend go into blocks that were zeroed ahead of them.
	smallAppend = 16 << 10
)

var zeros [256 << 10]byte

// Writer adds frames to a File.
type Writer struct {
	*Encoder
	File *File
	// Recycled says that the file has old bytes beyond its frames.
	Recycled bool

	allocated, zeroed int64
}

// Create makes a file and writes its header. Nothing is synced.
func Create(dir disk.Dir, name string, format Format) (*Writer, error) {
	file, err := dir.Create(name)
	if err != nil {
		return nil, err
	}
	encoder := NewEncoder(io.NewOffsetWriter(file, 0), format)
	w := &Writer{Encoder: encoder, File: newFile(dir, name, file, encoder.salt), allocated: HeaderSize}
	w.File.Format = format
	if err := w.Publish(); err != nil {
		return nil, errors.Join(err, file.Close(), dir.Remove(name))
	}
	return w, nil
}

// Recycle is Create for a file that exists, and is renamed. The new salt makes its old frames invalid.
// That is durable before the new name can be.
func Recycle(dir disk.Dir, oldName, name string, format Format) (*Writer, error) {
	file, err := dir.Open(oldName)
	if err != nil {
		return nil, err
	}
	encoder := NewEncoder(io.NewOffsetWriter(file, 0), format)
	encoder.buffer = append(encoder.buffer, zeros[:HeadSize]...) // for Blank
	err = encoder.Flush()
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if err := dir.Rename(oldName, name); err != nil {
		return nil, err
	}
	f, err := Open(dir, name)
	if err != nil {
		return nil, err
	}
	encoder.out = io.NewOffsetWriter(f.file, HeaderSize)
	w := &Writer{Encoder: encoder, File: f, Recycled: true, allocated: HeaderSize, zeroed: f.Size()}
	f.SetSize(HeaderSize)
	return w, nil
}

// Reopen cuts a recovered file at its Size, makes it durable and returns a
// writer at its end. The bytes from unsure on are written again first: after a
// failed sync, Linux shows data that it has given up writing.
func Reopen(f *File, unsure int64) (*Writer, error) {
	size := f.Size()
	if _, err := io.Copy(io.NewOffsetWriter(f.file, unsure), io.NewSectionReader(f.file, unsure, size-unsure)); err != nil {
		return nil, err
	}
	if err := f.file.Truncate(size); err != nil {
		return nil, err
	}
	encoder := &Encoder{out: io.NewOffsetWriter(f.file, size), salt: f.salt, offset: size}
	w := &Writer{Encoder: encoder, File: f, allocated: size}
	return w, w.Sync()
}

// Room is how many bytes can be added without more of the volume.
func (w *Writer) Room() int64 { return w.allocated - w.offset }

// Reserve makes Room at least size. A failure leaves the writer usable.
func (w *Writer) Reserve(size int64) error {
	if size <= w.Room() {
		return nil
	}
	if err := w.File.file.Allocate(w.allocated, size-w.Room()); err != nil {
		return err
	}
	w.allocated = w.offset + size
	return nil
}

// Prepare readies the blocks for an append of this size, with nothing buffered.
// The first write to a reserved block changes the file's metadata, which costs
// its sync a journal commit. Zeroing ahead pays that once for many small appends.
func (w *Writer) Prepare(size int64) {
	if size >= smallAppend || w.offset+size <= w.zeroed || w.err != nil {
		return
	}
	from := max(w.zeroed, w.offset)
	w.zeroed = min(from+int64(len(zeros)), w.allocated)
	_, w.err = w.File.file.WriteAt(zeros[:w.zeroed-from], from)
}

// Publish makes the frames added so far readable, though not durable.
func (w *Writer) Publish() error {
	if w.Flush() == nil {
		w.File.SetSize(w.offset)
	}
	return w.err
}

// Sync makes the frames added so far readable and durable.
func (w *Writer) Sync() error {
	if w.Flush() == nil {
		w.err = w.File.file.Sync()
	}
	if w.err == nil {
		w.synced = w.offset
		w.File.SetSize(w.offset)
	}
	return w.err
}

// Finish gives up the room that was set aside and not used, and syncs.
func (w *Writer) Finish() error {
	if w.Flush() == nil && w.allocated > w.offset {
		w.err, w.allocated = w.File.file.Truncate(w.offset), w.offset
	}
	return w.Sync()
}

// Pace syncs if much is unsynced.
func (w *Writer) Pace() error {
	if w.offset-w.synced >= paceSize {
		return w.Sync()
	}
	return w.err
}
