package store

import (
	"time"

	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// maintenanceInterval is how long maintenance waits after a change.
	maintenanceInterval = 250 * time.Millisecond
	// A checkpoint is written when that saves this many times its own size, in
	// log to replay or in room.
	checkpointGain = 8
	// reclaimSteps is how far a purge is followed up before the other work gets a turn.
	reclaimSteps = 64
	// entryReplayCost is what replaying an entry costs beyond its size, as bytes.
	entryReplayCost = 512
	// The place of each entry since the last checkpoint is in memory, with room to grow. However
	// large a checkpoint is, one is written before they take as much as the index's cache.
	entryMemory             = 64
	minEntriesPerCheckpoint = 1 << 14
)

// runMaintenance runs maintenance in the background until the store closes or fails.
func (s *Store) runMaintenance() {
	_ = s.ballast.refill(s.segmentSize + s.checkpointSize.Load()) // If it fails, it does so again below.
	for {
		var idle <-chan time.Time
		if s.hasSpares() {
			idle = time.After(spareLifetime)
		}
		select {
		case <-idle:
			_ = s.failUnlessFull(s.dropSpares()) // A failure ends the loop below.
		case <-s.changed:
			select {
			case <-time.After(maintenanceInterval):
			case <-s.urgent:
			case <-s.closing:
			}
		case <-s.urgent:
		case <-s.closing:
		}
		if s.usable() != nil {
			return
		}
		if err := s.maintain(); isFull(err) {
			chans.Signal(s.changed) // try again: room may come from outside
		} else if s.usable() == nil {
			_ = s.fail(err)
		}
	}
}

// maintain seals the log, and then compacts and checkpoints until neither is due.
func (s *Store) maintain() error {
	for {
		if worked, err := s.maintainOnce(); err != nil || !worked {
			return err
		}
	}
}

// vouch records that the last append was synced, unless another is under way and about to say so.
// It needs maintenanceMu.
func (s *Store) vouch() error {
	var err error
	if s.appendMu.TryLock() {
		err = s.seal()
		s.appendMu.Unlock()
	}
	s.writeSyncedEnd()
	return err
}

func (s *Store) maintainOnce() (worked bool, err error) {
	s.maintenanceMu.Lock()
	defer s.maintenanceMu.Unlock()
	if err := s.usable(); err != nil {
		return false, err
	}
	if err := s.vouch(); err != nil {
		return false, err
	}
	if err := s.prepareSegment(); err != nil {
		return false, err
	}
	reclaiming := true
	for step := 0; step < reclaimSteps && reclaiming; step++ {
		reclaiming, err = s.reclaim()
		if err != nil {
			return false, s.fail(err)
		}
	}
	starved := s.starved.Swap(false)
	if starved {
		if err := s.rollEarly(); err != nil && !isFull(err) {
			return false, err
		}
	}
	v, err := s.survey(starved)
	if err != nil {
		return false, err
	}
	if (v.short || starved) && s.hasSpares() {
		s.starved.CompareAndSwap(false, starved)
		return true, s.dropSpares()
	}
	var victims []candidate
	if !reclaiming { // Until then, it is not known what is live.
		victims = s.victims(v.candidates, v.liveBytes, v.short)
	}
	var copied int64
	for _, victim := range victims {
		copied += victim.live
	}
	// Copying frees nothing until a checkpoint follows, so there must be room for both.
	affordable := copied+v.checkpointCost <= v.free+s.ballast.available(forCompaction)
	switch {
	case v.checkpointDue || v.dead > 0 && len(victims) > 0 && !affordable:
		if err := s.checkpoint(v.short); err != nil {
			return false, err
		}
		// The room is taken back at once, before whatever filled the volume has it.
		if err := s.ballast.refill(s.segmentSize + v.checkpointCost); !isFull(err) {
			return true, err
		}
		return true, nil
	case len(victims) > 0 && affordable:
		return true, s.compact(victims, copied, v.short)
	}
	err = s.ballast.refill(s.segmentSize + v.checkpointCost)
	if reclaiming && isFull(err) {
		return true, nil
	}
	return reclaiming, err
}

// rollEarly closes the active segment of a log that is out of room, so that what has been settled in it can be freed.
func (s *Store) rollEarly() error {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	if s.active.Offset()-s.currentIndex().LiveIn(s.active.id) < s.ballast.settlingShare()/2 {
		return nil
	}
	return s.ballast.use(forCheckpoint, closingRoom+segment.HeaderSize, s.roll)
}

// A survey is what maintenance decides by.
type survey struct {
	free, liveBytes, checkpointCost int64
	dead                            int64 // what a checkpoint would free
	short                           bool  // of room
	checkpointDue                   bool
	candidates                      []candidate
}

func (s *Store) survey(starved bool) (survey, error) {
	space, err := s.dir.Space()
	if err != nil {
		return survey{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	totals := s.index.Totals()
	v := survey{free: space.Free, liveBytes: totals.LiveBytes}
	v.short = space.Free < s.options.DiskReserve(space.Total)+4*s.segmentSize+2*totals.EncodedSize

	s.logMu.Lock()
	base := s.expendable(v.short)
	first, replayCost, forgettable := s.log.segmentAfter(base), s.replayCost, int64(base-s.log.Base)
	v.checkpointCost = checkpointCost(totals.EncodedSize, int(s.log.last()-base), len(s.segments))
	s.logMu.Unlock()

	for id, file := range s.segments {
		if holdsEntries(id, file, first) {
			continue
		}
		if live := s.index.LiveIn(id); live == 0 {
			v.dead += max(file.Size(), s.segmentSize/8)
			v.checkpointDue = v.checkpointDue || s.damaged.has(id) // Removing it ends the alarm.
		} else if !s.damaged.has(id) {
			v.candidates = append(v.candidates, candidate{id, file.Size(), live})
		}
	}
	worthwhile := max(s.segmentSize, checkpointGain*v.checkpointCost)
	v.checkpointDue = v.checkpointDue ||
		replayCost >= max(2*s.segmentSize, worthwhile) ||
		v.dead >= worthwhile ||
		(v.short && v.dead > v.checkpointCost/2) ||
		(starved && v.dead > 0) ||
		(replayCost > 0 && s.checkpointSize.Load() >= 2*worthwhile) ||
		forgettable >= max(s.cacheSize/entryMemory, minEntriesPerCheckpoint)
	return v, nil
}

// compact copies the survivors of some segments, which take about size, into a new one.
// The next checkpoint makes that count; until then a restart finds them where they were.
func (s *Store) compact(victims []candidate, size int64, short bool) error {
	id := s.lastID.Add(1)
	out, err := s.createWithRoom(segmentName(id, dataSuffix), size, forCompaction)
	if err != nil {
		return err
	}
	c := s.newCopier(id, out)
	c.unhurried = !short && len(victims) <= 2 // More would mean that it is falling behind.
	c.written = func() error {
		if err := s.fail(out.Pace()); err != nil {
			return err
		}
		return s.usable()
	}
	for _, victim := range victims {
		if out.Offset() >= s.segmentSize {
			break
		}
		err = s.noteDamage(victim.id, c.empty(victim.id, refuse))
		if isUnreadable(err) {
			err = nil // It stays as it is, and is no candidate again.
		} else if err != nil {
			break
		}
	}
	// Even after an error the index may point into the new segment.
	if err := s.fail(out.Finish()); err != nil {
		return err
	}
	if err := s.fail(s.dir.Sync()); err != nil {
		return err
	}
	return err
}
