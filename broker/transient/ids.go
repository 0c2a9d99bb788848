package transient

import "github.com/warren-mq/warren/broker/journal"

// Ids are copied and not moved. Every change goes to both copies, so the one that was
// complete stays so, and is the one that is read. The next leader copies them back,
// because a lookup in the log has to wait for a commit.

// idsAtOnce is how many ids one step of a copy takes.
const idsAtOnce = 8192

// idSet is what a set of ids has in the log.
type idSet struct {
	// inherited says that only the side set is complete.
	inherited bool
	// ticket covers its records.
	ticket journal.Ticket
	// changed is nil unless a copy is reading the set. It gathers the ids that the read may have wrong.
	changed map[journal.Digest]bool
	dropped bool
}

// IDCopy copies a set of ids, a bounded step at a time.
type IDCopy struct {
	store *Store
	name  journal.IDSet
	set   *idSet
	// back says that it goes from the log to the scratch files.
	back bool
	from journal.Digest
	done bool
}

func (s *Store) set(name journal.IDSet) *idSet {
	set := s.sets[name]
	if set == nil {
		set = new(idSet)
		s.sets[name] = set
	}
	return set
}

// InheritIDs takes over a set's side set. It can be used at once, and is fast when the copy is done.
func (s *Store) InheritIDs(name journal.IDSet) *IDCopy {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usesLog.Store(true)
	set := s.set(name)
	set.inherited = true
	return &IDCopy{store: s, name: name, set: set, back: true}
}

// CopyIDs returns the copy that brings a set to the log, or nil if it is there. It follows StartLogging.
func (s *Store) CopyIDs(name journal.IDSet) *IDCopy {
	s.mu.Lock()
	defer s.mu.Unlock()
	if set := s.set(name); !set.inherited {
		return &IDCopy{store: s, name: name, set: set}
	}
	return nil
}

// changeID repeats a record for the side set, if there is one.
func (s *Store) changeID(r *journal.Record) {
	if !s.logging && len(s.sets) == 0 {
		return
	}
	record, isID := r.ID()
	if !isID || !s.logging && s.sets[record.Set] == nil {
		return
	}
	set := s.set(record.Set)
	s.cover(&set.ticket)
	switch {
	case record.Whole:
		s.toLog.DropIDs(record.Set.Side())
		set.dropped = true
	case r.Kind == journal.KindSet:
		s.toLog.SetID(record.Set.Side(), record.ID)
	default:
		s.toLog.UnsetID(record.Set.Side(), record.Digest)
	}
	if set.changed != nil {
		set.changed[record.Digest] = true
	}
}

// Step copies some ids, and returns about the size of their records. That is 0 once none is left.
func (c *IDCopy) Step() (written int, err error) {
	const recordSize = 64
	s, set := c.store, c.set
	if c.done {
		return 0, nil
	}
	s.mu.Lock()
	set.changed = map[journal.Digest]bool{}
	s.mu.Unlock()

	var ids []journal.ID
	more := false
	err = s.ScanIDs(c.name, c.from, func(id journal.ID) bool {
		c.from, more = id.Digest, len(ids) == idsAtOnce
		if !more {
			ids = append(ids, id)
		}
		return !more
	})
	c.write(ids)
	c.done = !more || err != nil
	if !more && err == nil && c.back {
		err = c.finish()
	}
	return len(ids) * recordSize, err
}

func (c *IDCopy) write(ids []journal.ID) {
	s, set := c.store, c.set
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		switch {
		case set.dropped || set.changed[id.Digest]:
		case c.back:
			s.toFiles.SetID(c.name, id)
		default:
			s.toLog.SetID(c.name.Side(), id)
		}
	}
	set.changed = nil
	s.write()
}

// finish has the scratch files answer for a set that has been copied back, and drops its side set.
func (c *IDCopy) finish() error {
	s := c.store
	// A scan waits until the files show all that they were given, which a lookup does not.
	if err := s.Scratch.ScanIDs(c.name, journal.Digest{}, func(journal.ID) bool { return false }); err != nil {
		return err
	}
	s.placeMu.Lock()
	defer s.placeMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.logging {
		delete(s.sets, c.name)
		s.toLog.DropIDs(c.name.Side())
		s.write()
	}
	return nil
}

// completeIDs says where to read a set. It needs placeMu.
func (s *Store) completeIDs(name journal.IDSet) (journal.IDReader, journal.IDSet, error) {
	var set idSet
	if s.usesLog.Load() {
		s.mu.Lock()
		if found := s.sets[name]; found != nil {
			set = *found
		}
		s.mu.Unlock()
	}
	if !set.inherited {
		return s.Scratch, name, nil
	}
	return s.log, name.Side(), s.log.Wait(set.ticket)
}

// FindIDs implements journal.IDReader.
func (s *Store) FindIDs(name journal.IDSet, digests []journal.Digest, visit func(i int, id journal.ID)) error {
	s.placeMu.RLock()
	defer s.placeMu.RUnlock()
	reader, name, err := s.completeIDs(name)
	if err != nil {
		return err
	}
	return reader.FindIDs(name, digests, visit)
}

// ScanIDs implements journal.IDReader.
func (s *Store) ScanIDs(name journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	s.placeMu.RLock()
	defer s.placeMu.RUnlock()
	reader, name, err := s.completeIDs(name)
	if err != nil {
		return err
	}
	return reader.ScanIDs(name, from, visit)
}
