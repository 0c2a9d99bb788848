package store

import (
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

const (
	// maintenanceInterval is how long maintenance wait after a change.
	maintenanceInterval = 250 * time.Millisecond
	// A checkpoint is written when that saves this many times its own size, in
	// log to replay or in room.
	checkpointGain = 8
	// entryReplayCost is what replaying an entry costs beyond its size, as bytes.
	entryReplayCost = 512
)

// runMaintenance runs maintenance in the background until the store closes or fails.
func (s *Store) runMaintenance() {
	for {
		select {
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
	if s.appendMu.TryLock() { // if not, an append is about to vouch for the last
		err := s.seal()
		s.appendMu.Unlock()
		if err != nil {
			return err
		}
	}
	for {
		if worked, err := s.maintainOnce(); err != nil || !worked {
			return err
		}
	}
}

func (s *Store) maintainOnce() (worked bool, err error) {
	s.maintenanceMu.Lock()
	defer s.maintenanceMu.Unlock()
	if err := s.usable(); err != nil {
		return false, err
	}
	v, err := s.survey()
	if err != nil {
		return false, err
	}
	if v.checkpointDue {
		return true, s.checkpoint(v.short)
	}
	if victims := s.victims(v.candidates, v.liveBytes, v.short); len(victims) > 0 {
		var needed int64
		for _, victim := range victims {
			needed += victim.live
		}
		// Copying frees nothing until a checkpoint follows, so there must be room for both.
		if needed += v.checkpointCost; needed <= v.free+s.ballast.held() {
			if needed+s.segmentSize/4 > v.free {
				s.ballast.shedAll()
			}
			return true, s.compact(victims)
		}
	}
	return false, s.ballast.refill(s.segmentSize+v.checkpointCost, s.segmentSize/4)
}

// A survey is what maintenance decide by.
type survey struct {
	free, liveBytes, checkpointCost int64
	short                           bool // of room
	checkpointDue                   bool
	candidates                      []candidate
}

func (s *Store) survey() (survey, error) {
	space, err := s.dir.Space()
	if err != nil {
		return survey{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	v := survey{free: space.Free, liveBytes: s.index.LiveBytes(), checkpointCost: s.index.EncodedSize()}
	v.short = space.Free < s.options.DiskReserve(space.Total)+4*s.segmentSize+2*v.checkpointCost

	s.logMu.Lock()
	base := s.expendable(v.short)
	first, replayCost := s.log.segmentAfter(base), s.replayCost
	v.checkpointCost += placeSize*int64(s.log.last()-base) + 64*int64(len(s.segments))
	s.logMu.Unlock()

	var dead int64
	for id, file := range s.segments {
		if holdsEntries(id, file, first) {
			continue
		}
		if live := s.index.LiveIn(id); live == 0 {
			dead += max(file.Size(), s.segmentSize/8)
			v.checkpointDue = v.checkpointDue || s.damaged.has(id) // removing it ends the alarm
		} else if !s.damaged.has(id) {
			v.candidates = append(v.candidates, candidate{id, file.Size(), live})
		}
	}
	worthwhile := max(s.segmentSize, checkpointGain*v.checkpointCost)
	v.checkpointDue = v.checkpointDue ||
		replayCost >= max(2*s.segmentSize, worthwhile) ||
		dead >= worthwhile ||
		(v.short && dead > v.checkpointCost/2) ||
		(replayCost > 0 && s.checkpointSize.Load() >= 2*worthwhile)
	return v, nil
}

// compact copies the survivors of some segments into a new one. The next
// checkpoint makes that count; until then a restart finds them where they were.
func (s *Store) compact(victims []candidate) error {
	m, err := s.newCopier(dataSuffix)
	if err != nil {
		return err
	}
	m.written = func() error {
		if err := s.fail(m.out.Pace()); err != nil {
			return err
		}
		return s.usable()
	}
	for _, victim := range victims {
		if m.out.Offset() >= s.segmentSize {
			break
		}
		if err = s.noteDamage(victim.id, m.empty(victim.id, refuse)); isUnreadable(err) {
			err = nil // it stays as it is, and is no candidate again
		} else if err != nil {
			break
		}
	}
	// Even after an error the index may point into the new segment.
	if err := s.fail(m.out.Sync()); err != nil {
		return err
	}
	if err := s.fail(s.dir.Sync()); err != nil {
		return err
	}
	return err
}
