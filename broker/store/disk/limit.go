package disk

import (
	"container/list"
	"io/fs"
	"sync"
)

// limited is a Dir that closes the files that were used longest ago, and opens
// them again by name when they are needed.
type limited struct {
	Dir
	limit   int
	durable bool

	mu   sync.Mutex
	open list.List // of *limitedFile, the most recently used first
}

// LimitOpen returns a Dir that keeps at most limit files open, beside those that
// are in the midst of a call. A file must keep its name for as long as it is used.
//
// If durable is set, a file also stays open from a write until the next sync: the
// failure of a write is sure to be reported only to the descriptor that made it.
func LimitOpen(dir Dir, limit int, durable bool) Dir {
	return &limited{Dir: dir, limit: limit, durable: durable}
}

func (d *limited) Create(name string) (File, error) { return d.adopt(name, d.Dir.Create) }

func (d *limited) Open(name string) (File, error) { return d.adopt(name, d.Dir.Open) }

func (d *limited) adopt(name string, open func(string) (File, error)) (File, error) {
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	f := &limitedFile{dir: d, name: name, file: file}
	d.mu.Lock()
	f.element = d.open.PushFront(f)
	d.unlock()
	return f, nil
}

// unlock lets go of mu, and closes the idle files that are over the limit.
func (d *limited) unlock() {
	var idle []File
	for element := d.open.Back(); element != nil && d.open.Len() > d.limit; {
		f := element.Value.(*limitedFile)
		element = element.Prev()
		if f.calls == 0 && !f.unsynced {
			idle = append(idle, f.detach())
		}
	}
	d.mu.Unlock()
	for _, file := range idle {
		_ = file.Close() // Whatever had to be durable was synced.
	}
}

// A limitedFile's fields are guarded by its folder's lock.
type limitedFile struct {
	dir  *limited
	name string

	file             File // nil while it is not open
	element          *list.Element
	calls            int
	unsynced, closed bool
}

func (f *limitedFile) detach() File {
	file := f.file
	f.dir.open.Remove(f.element)
	f.file, f.element = nil, nil
	return file
}

// An effect is what a call does to a file's being synced.
type effect uint8

const (
	reads effect = iota
	writes
	syncs
)

// call runs something with the file open.
func (f *limitedFile) call(effect effect, run func(File) error) error {
	file, err := f.acquire()
	if err != nil {
		return err
	}
	err = run(file)
	d := f.dir
	d.mu.Lock()
	defer d.unlock()
	f.calls--
	if effect != reads {
		f.unsynced = d.durable && effect == writes
	}
	return err
}

func (f *limitedFile) acquire() (File, error) {
	d := f.dir
	d.mu.Lock()
	if f.file == nil && !f.closed {
		d.mu.Unlock()
		file, err := d.Dir.Open(f.name)
		if err != nil {
			return nil, err
		}
		d.mu.Lock()
		if f.file == nil && !f.closed {
			f.file, f.element = file, d.open.PushFront(f)
		} else {
			defer file.Close() // Another call was quicker.
		}
	}
	defer d.mu.Unlock()
	if f.closed {
		return nil, fs.ErrClosed
	}
	f.calls++
	d.open.MoveToFront(f.element)
	return f.file, nil
}

func (f *limitedFile) ReadAt(buffer []byte, offset int64) (n int, err error) {
	err = f.call(reads, func(file File) (err error) {
		n, err = file.ReadAt(buffer, offset)
		return err
	})
	return n, err
}

func (f *limitedFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.call(writes, func(file File) (err error) {
		n, err = file.WriteAt(data, offset)
		return err
	})
	return n, err
}

func (f *limitedFile) Size() (size int64, err error) {
	err = f.call(reads, func(file File) (err error) {
		size, err = file.Size()
		return err
	})
	return size, err
}

func (f *limitedFile) Allocate(offset, length int64) error {
	return f.call(writes, func(file File) error { return file.Allocate(offset, length) })
}

func (f *limitedFile) Truncate(size int64) error {
	return f.call(writes, func(file File) error { return file.Truncate(size) })
}

func (f *limitedFile) Sync() error { return f.call(syncs, File.Sync) }

func (f *limitedFile) Evict(offset, length int64) {
	_ = f.call(reads, func(file File) error {
		file.Evict(offset, length)
		return nil
	})
}

func (f *limitedFile) Close() error {
	f.dir.mu.Lock()
	f.closed = true
	var file File
	if f.file != nil {
		file = f.detach()
	}
	f.dir.mu.Unlock()
	if file == nil {
		return nil
	}
	return file.Close()
}
