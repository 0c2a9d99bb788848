package segment

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/store/disk"
)

const readAhead = 256 << 10

// File is an open file of frames. It is counted, so that a reader can go on
// with one that is no longer needed.
type File struct {
	Name   string
	Format Format

	path   string
	salt   uint32
	file   disk.File // nil if the bytes are in memory
	reader io.ReaderAt
	size   atomic.Int64
	users  atomic.Int32
	remove func() error
}

func newFile(dir disk.Dir, name string, file disk.File, salt uint32) *File {
	f := &File{Name: name, path: dir.Path(name), salt: salt, file: file, reader: file}
	f.Acquire()
	return f
}

// Open opens a file that must exist. Its Size starts as its length on disk.
func Open(dir disk.Dir, name string) (*File, error) {
	file, err := dir.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &DamageError{Path: dir.Path(name), Reason: "the file is missing"}
	} else if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	header, err := NewDecoder(io.NewSectionReader(file, 0, size), dir.Path(name))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f := newFile(dir, name, file, header.salt)
	f.Format = header.format
	f.SetSize(size)
	return f, nil
}

// Blank reports whether nothing has been written to a file but at most its header.
func Blank(dir disk.Dir, name string) (bool, error) {
	file, err := dir.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var start [HeaderSize + HeadSize]byte
	n, err := file.ReadAt(start[:], 0)
	if err != nil {
		// One that cannot be read is reported as damaged, if it is needed.
		return errors.Is(err, io.EOF) && n <= HeaderSize, nil
	}
	_, err = NewDecoder(bytes.NewReader(start[:]), name)
	return err == nil && bytes.Equal(start[HeaderSize:], zeros[:HeadSize]), nil
}

// InMemory stands in for a file of one frame that could not be written. It has no name.
func InMemory(kind Kind, body []byte) *File {
	data := bytes.NewBuffer(make([]byte, 0, HeaderSize+HeadSize+len(body)))
	out := NewEncoder(data, FirstFormat)
	out.Add(kind, nil, body)
	_ = out.Flush() // A buffer takes everything.
	f := &File{path: "memory", salt: out.salt, reader: bytes.NewReader(data.Bytes())}
	f.SetSize(out.Offset())
	f.Acquire()
	return f
}

// Salt tells this file from any other that has had its name.
func (f *File) Salt() uint32 { return f.salt }

// Size is where the finished frames end.
func (f *File) Size() int64 { return f.size.Load() }

// SetSize records where the finished frames end.
func (f *File) SetSize(size int64) { f.size.Store(size) }

// Acquire keeps the file open until a matching Release.
func (f *File) Acquire() { f.users.Add(1) }

// Release undoes Acquire, Open or Create.
func (f *File) Release() { _ = f.release() }

// Retire is Release, and has the last user call remove. It returns the error of that if the caller is the last.
func (f *File) Retire(remove func() error) error {
	f.remove = remove
	return f.release()
}

func (f *File) release() error {
	if f.users.Add(-1) > 0 {
		return nil
	}
	if f.file != nil {
		_ = f.file.Close() // Whatever had to be durable was synced.
	}
	if f.remove != nil {
		return f.remove()
	}
	return nil
}

// Damage describes a fault in this file.
func (f *File) Damage(offset int64, reason string) error {
	return &DamageError{Path: f.path, Offset: offset, Reason: reason}
}

// Fill reads exactly len(buffer) bytes.
func (f *File) Fill(buffer []byte, offset int64) error {
	n, err := f.reader.ReadAt(buffer, offset)
	if n == len(buffer) {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return f.Damage(0, "the file is missing")
	}
	if errors.Is(err, io.EOF) {
		return f.Damage(offset+int64(n), "it ends early")
	}
	return err
}

// Frames decodes the frames between two offsets.
func (f *File) Frames(from, to int64) *Decoder {
	length := max(to-from, 0)
	in := bufio.NewReaderSize(io.NewSectionReader(f.reader, from, length), int(min(length, readAhead)))
	return &Decoder{in: in, path: f.path, salt: f.salt, offset: from}
}

// Verify checks about size bytes from the start of a frame, or of the file, and
// returns where it stopped. It reads the disk itself, and leaves nothing in the page cache.
func (f *File) Verify(from, size int64) (end int64, err error) {
	f.file.Evict(from, size)
	defer f.file.Evict(from, size)
	end = from
	if from == 0 {
		if _, err := NewDecoder(io.NewSectionReader(f.reader, 0, HeaderSize), f.path); err != nil {
			return 0, err
		}
		end = HeaderSize
	}
	limit := f.Size()
	for frames := f.Frames(end, limit); err == nil && end < min(from+size, limit); end = frames.Offset() {
		err = frames.skip()
	}
	return end, err
}

// Resume finds the first valid frame head after offset, and what it says had
// been synced. If there is none, next is the file's Size.
func (f *File) Resume(offset int64) (next, synced int64, err error) {
	size := f.Size()
	buffer := make([]byte, 64<<10)
	for offset++; offset+HeadSize <= size; {
		window := buffer[:min(int64(len(buffer)), size-offset)]
		if err := f.Fill(window, offset); err != nil {
			return 0, 0, err
		}
		for ; len(window) >= HeadSize; window, offset = window[1:], offset+1 {
			// No frame claims more than what precedes it, which rules out most chance matches.
			if synced := int64(le.Uint32(window[12:])); synced <= offset && validHead(window, f.salt, offset) {
				return offset, synced, nil
			}
		}
	}
	return size, 0, nil
}

// Torn reports whether the bad frame at offset may be a write that never finished.
func (f *File) Torn(offset int64) (bool, error) {
	for next := offset; next < f.Size(); {
		var synced int64
		var err error
		next, synced, err = f.Resume(next)
		if err == nil && synced > offset {
			// A recycled file's old bytes can pass for a head by chance, but not for a whole frame.
			err = f.Frames(next, f.Size()).skip()
			if err == nil {
				return false, nil
			} else if IsDamage(err) {
				continue
			}
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// Walk visits the frames from an offset up to Size, until visit returns false.
// Damage goes to tolerate, and the walk goes on past it if that returns nil.
func (f *File) Walk(from int64, tolerate func(error) error, visit func(Frame) (bool, error)) error {
	for size := f.Size(); from < size; {
		frames := f.Frames(from, size)
		defer func() { buffers.Recycle(frames.body) }()
		var err error
		for more := true; err == nil; {
			from = frames.Offset()
			if !more || from >= size {
				return nil
			}
			var frame Frame
			frame, err = frames.Next()
			if err == nil {
				more, err = visit(frame)
			}
		}
		if !IsDamage(err) {
			return err
		}
		if err := tolerate(err); err != nil {
			return err
		}
		from, _, err = f.Resume(from)
		if err != nil {
			return err
		}
	}
	return nil
}
