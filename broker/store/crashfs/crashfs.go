// Package crashfs is a folder in memory that can lose power, fail and fill up.
// It is for tests.
//
// It promises no more than POSIX does. At a power cut each sector written since
// its file's last sync holds any one of the versions that it has had since, the
// file has any of the lengths that it has had, and each change to the folder
// since the folder's last sync has happened or not, whatever became of the
// others. Only a sector and a rename are atomic.
package crashfs

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/warren-mq/warren/broker/store/disk"
)

// Op is a kind of operation that changes something.
type Op string

// The operations that a Hook sees.
const (
	Create   Op = "create"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "syncdir"
	Write    Op = "write"
	Allocate Op = "allocate"
	Truncate Op = "truncate"
	Sync     Op = "sync"
)

// A Hook runs before each change, with no lock held, and may fail it. A failed
// Write does half of its work. A failed Sync, as on Linux, leaves data readable
// that no later sync will write.
type Hook func(op Op, name string) error

// Skip, returned by a Hook, makes an operation do nothing and report success.
const Skip = skip("skipped")

type skip string

func (s skip) Error() string { return string(s) }

// FS implements disk.Dir. It is safe for concurrent use.
type FS struct {
	mu        sync.Mutex
	hook      Hook
	readHook  atomic.Pointer[func()]
	capacity  int64
	used      int64
	locked    bool
	unplugged bool
	files     map[string]*inode
	durable   map[string]*inode
	pending   []change // to the folder, since its last sync
}

// A change takes away one name, gives a file another, or both.
type change struct {
	from, to string
	node     *inode
}

func (c change) apply(files map[string]*inode) {
	if files[c.from] == c.node {
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.node
	}
}

// New returns an empty folder on a volume of 4 GiB.
func New() *FS {
	return &FS{capacity: 4 << 30, files: map[string]*inode{}, durable: map[string]*inode{}}
}

// SetHook sets the hook, or clears it if it is nil.
func (f *FS) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// SetReadHook sets a function that runs before each read of a named file, with no lock held.
func (f *FS) SetReadHook(hook func()) { f.readHook.Store(&hook) }

// SetCapacity resizes the volume. Less than is in use means no room at all.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Used is the room that the files take, counting removed ones that are still open.
func (f *FS) Used() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used
}

// PowerCut returns the folder as a power cut at this instant might leave it.
// The original goes on unharmed.
func (f *FS) PowerCut(random *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.powerCut(random)
}

// Unplug is PowerCut, but at the same instant the original starts to fail every
// change. So a program that is still running can promise nothing more.
func (f *FS) Unplug(random *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unplugged = true
	return f.powerCut(random)
}

func (f *FS) powerCut(random *rand.Rand) *FS {
	files := maps.Clone(f.durable)
	survives := chance(random)
	for _, c := range f.pending {
		if survives() {
			c.apply(files)
		}
	}
	return f.with(files, func(node *inode) []byte { return node.afterPowerCut(random) })
}

// Copy returns an atomic copy of the folder as programs see it, all of it durable.
func (f *FS) Copy() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.with(f.files, func(node *inode) []byte { return slices.Clone(node.data) })
}

func (f *FS) with(files map[string]*inode, content func(*inode) []byte) *FS {
	clone := New()
	clone.capacity = f.capacity
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data := content(files[name])
		clone.files[name] = &inode{data: data, lengths: []int{len(data)}, holders: 1}
		clone.used += int64(len(data))
	}
	clone.durable = maps.Clone(clone.files)
	return clone
}

// chance returns a coin that is as likely to be all one way as to be mixed.
func chance(random *rand.Rand) func() bool {
	odds := []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	return func() bool { return random.Float64() < odds }
}

// do runs the hook, and then the operation or, if the hook failed it, its after-effect.
func (f *FS) do(op Op, name string, run func() error, failed func()) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op, name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, skipped := err.(skip); skipped { //nolint:errorlint // never wrapped
		return nil
	}
	if f.unplugged {
		err = syscall.EIO
	} else if err == nil {
		err = run()
	} else if failed != nil {
		failed()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: f.Path(name), Err: err}
	}
	return nil
}

func (f *FS) record(c change) {
	if replaced := f.files[c.to]; replaced != nil {
		f.letGo(replaced)
	}
	c.apply(f.files)
	f.pending = append(f.pending, c)
}

func (f *FS) letGo(node *inode) {
	node.holders--
	if node.holders == 0 {
		f.used -= int64(len(node.data))
	}
}

// Path implements disk.Dir.
func (f *FS) Path(name string) string { return path.Join("crashfs", name) }

type unlocker struct{ *FS }

func (u unlocker) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.locked = false
	return nil
}

// Lock implements disk.Dir.
func (f *FS) Lock() (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locked {
		return nil, disk.ErrLocked
	}
	f.locked = true
	return unlocker{f}, nil
}

// List implements disk.Dir.
func (f *FS) List() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.files)), nil
}

// Create implements disk.Dir.
func (f *FS) Create(name string) (disk.File, error) {
	node := &inode{lengths: []int{0}, holders: 2}
	err := f.do(Create, name, func() error {
		f.record(change{to: name, node: node})
		return nil
	}, nil)
	if err != nil {
		return nil, err
	}
	return &file{fs: f, name: name, node: node}, nil
}

// Open implements disk.Dir.
func (f *FS) Open(name string) (disk.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	node := f.files[name]
	if node == nil {
		return nil, &fs.PathError{Op: "open", Path: f.Path(name), Err: syscall.ENOENT}
	}
	node.holders++
	return &file{fs: f, name: name, node: node}, nil
}

// Rename implements disk.Dir.
func (f *FS) Rename(from, to string) error { return f.unlink(Rename, from, to) }

// Remove implements disk.Dir.
func (f *FS) Remove(name string) error { return f.unlink(Remove, name, "") }

func (f *FS) unlink(op Op, from, to string) error {
	return f.do(op, from, func() error {
		node := f.files[from]
		if node == nil {
			return syscall.ENOENT
		}
		f.record(change{from: from, to: to, node: node})
		if to == "" {
			f.letGo(node)
		}
		return nil
	}, nil)
}

// Sync implements disk.Dir.
func (f *FS) Sync() error {
	return f.do(SyncDir, "", func() error {
		f.durable, f.pending = maps.Clone(f.files), nil
		return nil
	}, nil)
}

// Space implements disk.Dir.
func (f *FS) Space() (disk.Space, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return disk.Space{Free: max(f.capacity-f.used, 0), Total: f.capacity}, nil
}
