package store

import (
	"errors"
	"io/fs"

	"github.com/warren-mq/warren/broker/store/segment"
)

// A log file that something has cut short looks just like one whose last write
// never finished. So from format 2 on, a small file says how far the log was synced:
//
//	segment (4) | its salt (4) | offset (4) | sum of those (4)
//
// It is only ever behind the truth, so it needs no sync, and one that is missing or spoilt is ignored.
const syncedEndSize = 16

type syncedEnd struct{ segment, salt, offset uint32 }

// writeSyncedEnd needs maintenanceMu. A full volume only leaves the file further behind.
func (s *Store) writeSyncedEnd() {
	if s.Err() != nil || s.released.Load() {
		return
	}
	s.mu.RLock()
	s.logMu.Lock()
	end := s.log.End
	s.logMu.Unlock()
	synced := syncedEnd{end.Segment(), s.segments[end.Segment()].Salt(), uint32(end.Offset())}
	s.mu.RUnlock()
	if synced == s.lastSyncedEnd || s.currentFormat() == segment.FirstFormat {
		return
	}
	file, err := s.dir.Open(syncedName)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = s.dir.Create(syncedName)
	}
	if err == nil {
		defer file.Close()
		data := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, synced.segment), synced.salt), synced.offset)
		_, err = file.WriteAt(le.AppendUint32(data, segment.Sum(data)), 0)
	}
	if err == nil {
		s.lastSyncedEnd = synced
	} else if !isFull(err) {
		_ = s.fail(err) // like any write that fails, it ends the process
	}
}

// checkSyncedEnd follows the replay, which has cut each segment at its last whole frame.
func (r *recovery) checkSyncedEnd() error {
	file, err := r.dir.Open(syncedName)
	if err != nil {
		return nil
	}
	defer file.Close()
	var data [syncedEndSize]byte
	if _, err := file.ReadAt(data[:], 0); err != nil || le.Uint32(data[12:]) != segment.Sum(data[:12]) {
		return nil
	}
	synced := syncedEnd{le.Uint32(data[:]), le.Uint32(data[4:]), le.Uint32(data[8:])}
	if log := r.segments[synced.segment]; log != nil && log.Salt() == synced.salt && log.Size() < int64(synced.offset) {
		return r.tolerate(log.Damage(log.Size(), "it ends before what had been synced"))
	}
	return nil
}
