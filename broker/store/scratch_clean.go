package store

import (
	"errors"
	"syscall"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// scratchRetryInterval is how often messages that the disk refused are offered to it again.
const scratchRetryInterval = time.Second

// runCleaner frees what was settled, and writes what is left in memory, until the Scratch closes.
func (s *Scratch) runCleaner() {
	for {
		var retry <-chan time.Time
		if s.inMemory.Load() > 0 {
			retry = time.After(scratchRetryInterval)
		}
		select {
		case <-s.queue.closing:
			return
		case <-s.wakeCleaner:
		case <-retry:
		}
		s.clean()
	}
}

// clean removes dead segments and compacts sparse ones, for as long as there is cause.
// An error in that only leaves messages where they are.
func (s *Scratch) clean() {
	for mayCopy := true; !chans.Closed(s.queue.closing) && s.err() == nil; {
		reclaimed, err := s.reclaim()
		if reclaimed {
			s.fail(err)
			continue
		}
		dead, victims := s.review(mayCopy)
		if len(dead)+len(victims) == 0 {
			return
		}
		_ = s.remove(dead...)
		if len(victims) > 0 {
			mayCopy = s.compact(victims) == nil
		}
	}
}

// review returns the segments to remove, and those to copy out of.
func (s *Scratch) review(mayCopy bool) (dead []uint32, victims []candidate) {
	s.applyMu.Lock()
	defer s.applyMu.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.unreviewed = 0
	if s.current != nil && s.current.Offset() >= s.segmentSize {
		// The next write would close it, but none may come, and one large batch can have left much waste in it.
		s.current = nil
	}
	var candidates, unwritten []candidate
	for id, file := range s.segments {
		c := candidate{id, file.Size(), s.index.LiveIn(id)}
		current := s.current != nil && id == s.currentID
		switch {
		case c.live == 0 && (!current || c.size > s.segmentSize/32 || s.damaged.has(id)):
			dead = append(dead, id)
			if current {
				s.current = nil
			}
		case current || !mayCopy || s.damaged.has(id):
		case file.Name == "":
			unwritten = append(unwritten, c)
		default:
			candidates = append(candidates, c)
		}
	}
	victims = s.victims(candidates, s.index.Totals().LiveBytes, false)
	if len(victims) == 0 {
		return dead, unwritten
	}
	return dead, victims
}

// compact copies the live messages of as many victims as fill a segment.
func (s *Scratch) compact(victims []candidate) error {
	var size int64
	for i, victim := range victims {
		if size >= s.segmentSize {
			victims = victims[:i]
			break
		}
		size += victim.live
	}
	// Copying what is on disk frees more than it takes, so it may go closer to a full volume than a write.
	keepFree := s.segmentSize / 4
	if s.isInMemory(victims[0].id) {
		keepFree = s.segmentSize
	}
	if err := s.checkRoom(size + keepFree); err != nil {
		return err
	}
	id, out, err := s.create(scratchSuffix)
	if err != nil {
		return err
	}
	c := s.newCopier(id, out)
	for i := 0; err == nil && i < len(victims); i++ {
		err = s.noteDamage(victims[i].id, c.empty(victims[i].id, refuse))
	}
	if errors.Is(err, errIndex) {
		s.fail(err)
	}
	return err
}

func (s *Scratch) isInMemory(id uint32) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.segments[id].Name == ""
}

// checkRoom fails unless so much is free.
func (s *Scratch) checkRoom(size int64) error {
	space, err := s.dir.Space()
	if err == nil && space.Free < size {
		return syscall.ENOSPC
	}
	return err
}
