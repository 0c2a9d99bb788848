package disk

import (
	"slices"
	"sync"
	"time"
)

// Watched is a Dir that knows how long its calls, and those of its files, have
// been in progress. A disk that hangs reports no error, so this is the only sign.
type Watched struct {
	Dir

	mu      sync.Mutex
	started []time.Time // of each call in progress, oldest first
}

// Watch wraps a Dir.
func Watch(dir Dir) *Watched { return &Watched{Dir: dir} }

// Stalled is how long the oldest call has been in progress, or zero if there is none.
func (w *Watched) Stalled() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.started) == 0 {
		return 0
	}
	return time.Since(w.started[0])
}

func (w *Watched) begin() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.started = append(w.started, now)
	return now
}

func (w *Watched) end(started time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.started, started.Equal)
	w.started = slices.Delete(w.started, i, i+1)
}

// Create implements Dir.
func (w *Watched) Create(name string) (File, error) {
	defer w.end(w.begin())
	return w.watch(w.Dir.Create(name))
}

// Open implements Dir.
func (w *Watched) Open(name string) (File, error) {
	defer w.end(w.begin())
	return w.watch(w.Dir.Open(name))
}

// Temp implements Dir.
func (w *Watched) Temp() (TempFile, error) {
	defer w.end(w.begin())
	file, err := w.Dir.Temp()
	if err != nil {
		return nil, err
	}
	return watchedTemp{file, w}, nil
}

// Rename implements Dir.
func (w *Watched) Rename(from, to string) error {
	defer w.end(w.begin())
	return w.Dir.Rename(from, to)
}

// Remove implements Dir.
func (w *Watched) Remove(name string) error {
	defer w.end(w.begin())
	return w.Dir.Remove(name)
}

// Sync implements Dir.
func (w *Watched) Sync() error {
	defer w.end(w.begin())
	return w.Dir.Sync()
}

// Space implements Dir.
func (w *Watched) Space() (Space, error) {
	defer w.end(w.begin())
	return w.Dir.Space()
}

func (w *Watched) watch(file File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return watchedFile{file, w}, nil
}

type watchedFile struct {
	File
	dir *Watched
}

func (f watchedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	defer f.dir.end(f.dir.begin())
	return f.File.ReadAt(buffer, offset)
}

func (f watchedFile) WriteAt(data []byte, offset int64) (int, error) {
	defer f.dir.end(f.dir.begin())
	return f.File.WriteAt(data, offset)
}

func (f watchedFile) Allocate(offset, length int64) error {
	defer f.dir.end(f.dir.begin())
	return f.File.Allocate(offset, length)
}

func (f watchedFile) Truncate(size int64) error {
	defer f.dir.end(f.dir.begin())
	return f.File.Truncate(size)
}

func (f watchedFile) Sync() error {
	defer f.dir.end(f.dir.begin())
	return f.File.Sync()
}

type watchedTemp struct {
	TempFile
	dir *Watched
}

func (f watchedTemp) ReadAt(buffer []byte, offset int64) (int, error) {
	defer f.dir.end(f.dir.begin())
	return f.TempFile.ReadAt(buffer, offset)
}

func (f watchedTemp) WriteAt(data []byte, offset int64) (int, error) {
	defer f.dir.end(f.dir.begin())
	return f.TempFile.WriteAt(data, offset)
}

func (f watchedTemp) Discard(offset, length int64) {
	defer f.dir.end(f.dir.begin())
	f.TempFile.Discard(offset, length)
}
