package store

import (
	"fmt"
	"iter"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// maxAppend keeps offsets within 32 bits.
	maxAppend = 2 << 30
	// stateFrame is the size of a hard state on disk.
	stateFrame = segment.HeadSize + hardStateSize
	// closingRoom is kept at the end of the log for a seal and a link to the next segment.
	closingRoom = 2 * stateFrame
)

// An activeSegment is the one that is being appended to.
type activeSegment struct {
	*segment.Writer
	id      uint32
	written hardState // the last one in the log
	sealed  bool      // a frame vouches for the last append
	decoder journal.Decoder
}

// Append stores a hard state (which may be nil) and entries, replacing any at or
// after the first one's index, with one sync. A change of commit index alone
// costs no I/O. Nothing is kept of the arguments. Every error but ErrFull is final.
func (s *Store) Append(state *raftpb.HardState, entries []*raftpb.Entry) error {
	s.appendMu.Lock()
	defer s.appendMu.Unlock()
	if err := s.usable(); err != nil {
		return err
	}
	s.logMu.Lock()
	hard := s.log.Hard.updated(state)
	size, err := s.measure(entries)
	quiet := len(entries) == 0 && hard.Term == s.log.Hard.Term && hard.Vote == s.log.Hard.Vote
	if quiet {
		s.log.Hard = hard
	}
	s.logMu.Unlock()
	if quiet || err != nil {
		return s.fail(err)
	}
	if err := s.raiseFormatFor(entries); err != nil {
		return err
	}
	if err := s.makeRoom(size, entries); err != nil {
		return err
	}

	// Any prefix of this may be what survives. So the term goes before its
	// entries, and a commit index after the entries that it covers.
	t := &s.active
	t.Prepare(size)
	if early := hard; len(entries) > 0 {
		early.Commit = min(early.Commit, entries[0].GetIndex()-1)
		t.addState(early)
	}
	at := index.At(t.id, t.Offset())
	for _, entry := range entries {
		prefix := entryPrefix(entry)
		t.Add(kindEntry, prefix[:], entry.GetData())
	}
	t.addState(hard)
	if err := t.Sync(); err != nil {
		return s.fail(err)
	}
	t.sealed = false

	s.logMu.Lock()
	for _, entry := range entries {
		p := place{at: at, term: entry.GetTerm(), size: uint32(entryOverhead + len(entry.GetData()))}
		s.log.put(entry.GetIndex(), p)
		at += index.Position(p.size)
	}
	s.log.Hard, s.log.End = hard, index.At(t.id, t.Offset())
	s.replayCost += size + int64(len(entries))*entryReplayCost
	s.logMu.Unlock()
	chans.Signal(s.changed)
	return nil
}

// measure checks that entries fit on the log, and returns the most that they take. It needs logMu.
func (s *Store) measure(entries []*raftpb.Entry) (int64, error) {
	size := int64(2 * stateFrame)
	for i, entry := range entries {
		first := entries[0].GetIndex()
		if first <= s.appliedState.Applied || first > s.log.last()+1 || entry.GetIndex() != first+uint64(i) {
			return 0, fmt.Errorf("entry %d does not fit a log that is applied to %d and ends at %d",
				entry.GetIndex(), s.appliedState.Applied, s.log.last())
		}
		size += int64(entryOverhead + len(entry.GetData()))
	}
	if size > maxAppend {
		return 0, fmt.Errorf("an append of %d bytes is over the limit of %d", size, int64(maxAppend))
	}
	return size, nil
}

func (t *activeSegment) addState(hard hardState) {
	if hard != t.written {
		body := hard.encode()
		t.Add(kindHardState, body[:], nil)
		t.written = hard
	}
}

// makeRoom sets room aside before anything is written, so that a full volume is
// a refusal and not a half-written log.
func (s *Store) makeRoom(size int64, entries []*raftpb.Entry) error {
	err := s.extend(size, s.segmentSize/8)
	if !isFull(err) {
		return s.fail(err)
	}
	s.starved.Store(true)
	defer chans.Signal(s.urgent)
	p := forSettling
	for record := range s.active.records(entries) {
		if record.Kind == journal.KindPut {
			p = forMessages
			break
		}
	}
	if p == forMessages && !s.mayFit(size, p) {
		return ErrFull // Shedding would only give room away.
	}
	// The log takes all that is shed, and enough that the next few appends need not shed more.
	step := min(max(size+closingRoom, s.ballast.settlingShare()/16), s.ballast.available(p))
	return s.failUnlessFull(s.ballast.use(p, max(step, 1), func() error {
		return s.extend(size, max(s.active.Room()+step-size-closingRoom, 0))
	}))
}

func (s *Store) mayFit(size int64, p purpose) bool {
	space, err := s.dir.Space()
	return err != nil || size <= s.active.Room()+space.Free+s.ballast.available(p)
}

// records decodes entries as far as they can be. It needs appendMu.
func (t *activeSegment) records(entries []*raftpb.Entry) iter.Seq[*journal.Record] {
	return func(yield func(*journal.Record) bool) {
		defer t.decoder.Reset(nil)
		for _, entry := range entries {
			if entry.GetType() != raftpb.EntryNormal {
				continue
			}
			for t.decoder.Reset(entry.GetData()); t.decoder.Next(); {
				if !yield(&t.decoder.Record) {
					return
				}
			}
		}
	}
}

// extend sets aside room for an append and, if the volume has it, for some more ahead.
func (s *Store) extend(size, ahead int64) error {
	t := &s.active
	if t.Offset() >= s.segmentSize || t.File.Format < s.currentFormat() {
		if err := s.roll(); err != nil {
			return err
		}
	}
	size += closingRoom
	if size <= t.Room() {
		return nil
	}
	if err := t.Reserve(size + min(ahead, s.segmentSize-t.Offset())); !isFull(err) {
		return err
	}
	return t.Reserve(size)
}

// seal follows the last append with a frame that says it was synced. Without
// one, damage to that append would pass for a torn tail. It needs appendMu.
func (s *Store) seal() error {
	t := &s.active
	if t.sealed || t.Room() < stateFrame {
		return nil
	}
	s.logMu.Lock()
	t.written = s.log.Hard
	s.logMu.Unlock()
	body := t.written.encode()
	t.Add(kindHardState, body[:], nil)
	t.sealed = true
	return s.fail(t.Flush())
}
