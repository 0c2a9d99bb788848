package crashfs

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
)

const sectorSize = 512

type sector [sectorSize]byte

type inode struct {
	data    []byte
	holders int // its name, and those who have it open

	lengths []int            // it has had since the last sync
	earlier map[int][]sector // versions of the sectors changed since, the durable one first
	lost    map[int]sector   // what the disk holds of sectors whose sync failed
}

// touch remembers the sectors of a range before they are changed.
func (n *inode) touch(from, to int) {
	if n.earlier == nil {
		n.earlier = map[int][]sector{}
	}
	for i := from / sectorSize; i*sectorSize < to; i++ {
		if onDisk, ok := n.lost[i]; ok {
			n.earlier[i] = []sector{onDisk}
			delete(n.lost, i)
		}
		var version sector
		copy(version[:], n.data[min(i*sectorSize, len(n.data)):])
		n.earlier[i] = append(n.earlier[i], version)
	}
}

func (n *inode) afterPowerCut(random *rand.Rand) []byte {
	survives := chance(random)
	length := len(n.data)
	if !survives() {
		length = n.lengths[random.IntN(len(n.lengths))]
	}
	data := make([]byte, length)
	copy(data, n.data)
	restore := func(i int, version sector) { copy(data[min(i*sectorSize, length):], version[:]) }
	for i, version := range n.lost {
		restore(i, version)
	}
	for _, i := range slices.Sorted(maps.Keys(n.earlier)) {
		if versions := n.earlier[i]; !survives() {
			restore(i, versions[random.IntN(len(versions))*random.IntN(2)])
		}
	}
	return data
}

type file struct {
	fs     *FS
	name   string
	node   *inode
	closed bool
}

func (f *file) do(op Op, run func() error, failed func()) error {
	return f.fs.do(op, f.name, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return run()
	}, failed)
}

func (f *file) resize(length int) error {
	n := f.node
	growth := length - len(n.data)
	switch {
	case growth == 0:
		return nil
	case growth < 0:
		n.touch(length, len(n.data))
		n.data = n.data[:length]
	case f.fs.used+int64(growth) > f.fs.capacity:
		return syscall.ENOSPC
	default:
		n.data = append(n.data, make([]byte, growth)...)
	}
	f.fs.used += int64(growth)
	n.lengths = append(n.lengths, length)
	return nil
}

func (f *file) write(data []byte, offset int) error {
	if err := f.resize(max(len(f.node.data), offset+len(data))); err != nil {
		return err
	}
	f.node.touch(offset, offset+len(data))
	copy(f.node.data[offset:], data)
	return nil
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	err := f.do(Write,
		func() error { return f.write(data, int(offset)) },
		func() { _ = f.write(data[:len(data)/2], int(offset)) })
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *file) Allocate(offset, length int64) error {
	return f.do(Allocate, func() error { return f.resize(max(len(f.node.data), int(offset+length))) }, nil)
}

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, func() error { return f.resize(int(size)) }, nil)
}

func (f *file) Sync() error {
	n := f.node
	return f.do(Sync, func() error {
		n.earlier, n.lengths = nil, []int{len(n.data)}
		maps.DeleteFunc(n.lost, func(i int, _ sector) bool { return i*sectorSize >= len(n.data) })
		return nil
	}, func() {
		if n.lost == nil {
			n.lost = map[int]sector{}
		}
		for i, versions := range n.earlier {
			n.lost[i] = versions[0]
		}
		n.earlier = nil
	})
}

func (f *file) ReadAt(buffer []byte, offset int64) (int, error) {
	if hook := f.fs.readHook.Load(); hook != nil {
		(*hook)()
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return 0, fs.ErrClosed
	}
	n := copy(buffer, f.node.data[min(int(offset), len(f.node.data)):])
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}

func (*file) Evict(_, _ int64) {}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.fs.letGo(f.node)
	return nil
}
