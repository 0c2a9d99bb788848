package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// One read from disk covers neighbours up to these limits, or one larger message.
const (
	maxRunBytes    = 256 << 10
	maxRunMessages = 2048
	maxRunGap      = 4 << 10 // about what a system call costs in copying
)

// ErrClosed reports a use after Close.
var ErrClosed = errors.New("the store is closed")

// A shelf is an index and the segments that it points into: the part that Store
// and Scratch have in common.
type shelf struct {
	dir         disk.Dir
	segmentSize int64
	lastID      atomic.Uint32
	damaged     *damageList

	mu       sync.RWMutex
	index    *index.Index
	segments map[uint32]*segment.File
}

func newShelf(dir disk.Dir, segmentSize int64, logger *slog.Logger) shelf {
	return shelf{dir: dir, segmentSize: segmentSize, damaged: newDamageList(logger), index: new(index.Index), segments: map[uint32]*segment.File{}}
}

// create makes a segment, which is not on the shelf until it is added.
func (s *shelf) create(suffix string) (uint32, *segment.Writer, error) {
	id := s.lastID.Add(1)
	w, err := segment.Create(s.dir, segmentName(id, suffix))
	return id, w, err
}

func (s *shelf) add(id uint32, file *segment.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[id] = file
}

// remove takes segments off the shelf and deletes them.
func (s *shelf) remove(ids ...uint32) (err error) {
	for _, id := range ids {
		s.mu.Lock()
		file := s.segments[id]
		delete(s.segments, id)
		s.damaged.remove(id)
		s.mu.Unlock()
		err = errors.Join(err, s.destroy(file))
	}
	return err
}

// destroy deletes a file. Those who have acquired it can read on.
func (s *shelf) destroy(file *segment.File) error {
	defer file.Release()
	if file.Name == "" {
		return nil
	}
	if err := s.dir.Remove(file.Name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// acquire returns a segment that the caller must release, or nil. It needs mu.
func (s *shelf) acquire(id uint32) *segment.File {
	file := s.segments[id]
	if file != nil {
		file.Acquire()
	}
	return file
}

func (s *shelf) releaseAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.segments {
		file.Release()
	}
	clear(s.segments)
}

// A run is messages that lie close together in one segment.
type run struct {
	messages []index.Message
	buffer   []byte
}

var runs = sync.Pool{New: func() any { return &run{buffer: make([]byte, maxRunBytes)} }}

// Read implements journal.Reader. No lock is held while it reads or visits.
func (s *shelf) Read(stream journal.LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error {
	r := runs.Get().(*run)
	defer runs.Put(r)
	for {
		file, more := s.plan(r, stream, from, to)
		if len(r.messages) == 0 {
			return nil
		}
		if file == nil {
			return ErrClosed
		}
		start, last := r.messages[0].At, r.messages[len(r.messages)-1]
		data := r.buffer
		if size := int(last.End() - start); size <= len(data) {
			data = data[:size]
		} else {
			data = make([]byte, size)
		}
		err := file.Fill(data, start.Offset())
		file.Release()
		if err != nil {
			return s.noteDamage(start.Segment(), err)
		}
		for _, m := range r.messages {
			payload := data[m.At-start : m.End()-start : m.End()-start]
			if segment.Sum(payload) != m.Sum {
				reason := fmt.Sprintf("message %d of stream %d fails its checksum", m.Seq, stream)
				return s.noteDamage(start.Segment(), file.Damage(m.At.Offset(), reason))
			}
			if !visit(m.Seq, payload) {
				return nil
			}
		}
		if !more {
			return nil
		}
		from = last.Seq + 1
	}
}

// plan fills r with the first run in a range, and acquires its segment.
func (s *shelf) plan(r *run, stream journal.LaneID, from, to uint64) (file *segment.File, more bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	r.messages = r.messages[:0]
	s.index.Messages(stream, from, to, func(m index.Message) bool {
		if n := len(r.messages); n > 0 {
			// Positions are unsigned, so a step back is a huge gap too.
			more = n == maxRunMessages || m.At-r.messages[n-1].End() > maxRunGap || m.End()-r.messages[0].At > maxRunBytes
		}
		if !more {
			r.messages = append(r.messages, m)
		}
		return !more
	})
	if len(r.messages) == 0 {
		return nil, false
	}
	return s.acquire(r.messages[0].At.Segment()), more
}
