package store

import (
	"time"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// The scrub reads about 34 GiB a day, in steps too small to hold up a sync.
const (
	scrubInterval = 10 * time.Second
	scrubStep     = 4 << 20
)

// runScrub reads the finished segments round and round, so that damage is found
// before a consumer needs the message, and while other members still hold it.
func (s *Store) runScrub() {
	for at, tick := index.At(0, 0), time.Tick(scrubInterval); ; {
		select {
		case <-s.closing:
			return
		case <-tick:
			at = s.scrub(at)
		}
	}
}

// scrub takes one step from a position, and returns where the next begins.
func (s *Store) scrub(from index.Position) index.Position {
	id, file := s.nextToScrub(from.Segment())
	if file == nil {
		return 0
	}
	defer file.Release()
	if id != from.Segment() {
		from = index.At(id, 0)
	}
	end, err := file.Verify(from.Offset(), scrubStep)
	if s.noteDamage(id, err) != nil || end >= file.Size() {
		return index.At(id+1, 0)
	}
	return index.At(id, end)
}

// nextToScrub acquires the first finished segment from an id on, going round to the lowest.
func (s *Store) nextToScrub(from uint32) (next uint32, file *segment.File) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.logMu.Lock()
	active := s.log.End.Segment()
	s.logMu.Unlock()
	for id := range s.segments {
		// Ids are unsigned, so those below from are the furthest away.
		if id != active && (next == 0 || id-from < next-from) {
			next = id
		}
	}
	return next, s.acquire(next)
}
