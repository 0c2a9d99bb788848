package transient

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// window is how many messages of each part are listed at a time, to be merged.
const window = 256

// part is one of the places where a lane has messages.
type part struct {
	source journal.Source
	lane   journal.LaneID
}

// listed is a message that the index of a part has.
type listed struct {
	part *part
	// key is its place in the order of the read.
	key  journal.DueKey
	size int
	note journal.Note
}

// parts returns nil if the scratch files have all of a lane from that number on. It needs placeMu.
func (s *Store) parts(id journal.LaneID, from uint64) (parts []part, err error) {
	if !s.usesLog.Load() {
		return nil, nil
	}
	var l lane
	s.mu.Lock()
	if found := s.lanes[id]; found != nil {
		l = *found
	}
	s.mu.Unlock()
	for side, last := range l.last {
		if last > 0 && last >= from {
			parts = append(parts, part{s.log, id.Side(side)})
		}
	}
	if parts == nil {
		return nil, nil
	}
	return append(parts, part{s.Scratch, id}), s.log.Wait(l.ticket)
}

// merge lists a window of each part, and returns in order those messages that no unlisted one can come before.
func merge(parts []part, list func(p *part, add func(listed) (more bool)) error) (all []listed, more bool, err error) {
	var end journal.DueKey
	for i := range parts {
		start := len(all)
		err := list(&parts[i], func(m listed) bool {
			all = append(all, m)
			return len(all)-start < window
		})
		if err != nil {
			return nil, false, err
		}
		if len(all)-start == window && (!more || all[len(all)-1].key.Before(end)) {
			end, more = all[len(all)-1].key, true
		}
	}
	if more {
		all = slices.DeleteFunc(all, func(m listed) bool { return end.Before(m.key) })
	}
	slices.SortFunc(all, func(a, b listed) int { return a.key.Compare(b.key) })
	return all, more, nil
}

// Read implements journal.Reader.
func (s *Store) Read(id journal.LaneID, from, to uint64, visit func(seq uint64, payload []byte) bool) error {
	return s.Select(id, from, to, nil, visit)
}

// Select implements journal.Reader.
func (s *Store) Select(id journal.LaneID, from, to uint64, choose journal.Chooser, visit func(seq uint64, payload []byte) bool) error {
	s.placeMu.RLock()
	defer s.placeMu.RUnlock()
	parts, err := s.parts(id, from)
	if parts == nil {
		return s.Scratch.Select(id, from, to, choose, visit)
	}
	for more := true; more && err == nil && from <= to; {
		var messages []listed
		messages, more, err = merge(parts, func(p *part, add func(listed) bool) error { return p.list(from, to, add) })
		if len(messages) == 0 {
			break
		}
		from = messages[len(messages)-1].key.Seq + 1
		taken, stopped := chosen(messages, choose)
		var goOn bool
		goOn, err = fetch(taken, visit)
		more = more && goOn && !stopped
	}
	return err
}

// list reads only the index.
func (p *part) list(from, to uint64, add func(listed) bool) error {
	return p.source.Select(p.lane, from, to, func(seq uint64, size int, note journal.Note) journal.Choice {
		if add(listed{p, journal.DueKey{Seq: seq}, size, note}) {
			return journal.Skip
		}
		return journal.Stop
	}, func(uint64, []byte) bool { return false })
}

func chosen(messages []listed, choose journal.Chooser) (taken []listed, stopped bool) {
	if choose == nil {
		return messages, false
	}
	taken = messages[:0]
	for _, m := range messages {
		switch choose(m.key.Seq, m.size, m.note) {
		case journal.Take:
			taken = append(taken, m)
		case journal.Stop:
			return taken, true
		case journal.Skip:
		}
	}
	return taken, false
}

// fetch visits messages, with one read for each run that is in one part. It reports whether the visitor wants more.
func fetch(messages []listed, visit func(seq uint64, payload []byte) bool) (goOn bool, err error) {
	for goOn = true; goOn && err == nil && len(messages) > 0; {
		p, n := messages[0].part, 1
		for n < len(messages) && messages[n].part == p {
			n++
		}
		run := messages[:n]
		messages = messages[n:]
		err = p.source.Select(p.lane, run[0].key.Seq, run[n-1].key.Seq, func(seq uint64, _ int, _ journal.Note) journal.Choice {
			if _, wanted := slices.BinarySearchFunc(run, seq, func(m listed, seq uint64) int { return cmp.Compare(m.key.Seq, seq) }); wanted {
				return journal.Take
			}
			return journal.Skip
		}, func(seq uint64, payload []byte) bool {
			goOn = visit(seq, payload)
			return goOn
		})
	}
	return goOn, err
}

// Delayed implements journal.DelayReader.
func (s *Store) Delayed(id journal.LaneID, from journal.DueKey, visit func(seq uint64, note journal.Note) bool) error {
	s.placeMu.RLock()
	defer s.placeMu.RUnlock()
	parts, err := s.parts(id, 0)
	if parts == nil {
		return s.Scratch.Delayed(id, from, visit)
	}
	for more := true; more && err == nil; {
		var messages []listed
		messages, more, err = merge(parts, func(p *part, add func(listed) bool) error {
			return p.source.Delayed(p.lane, from, func(seq uint64, note journal.Note) bool {
				return add(listed{key: journal.DueKey{Due: note.Due, Seq: seq}, note: note})
			})
		})
		for _, m := range messages {
			if !visit(m.key.Seq, m.note) {
				return nil
			}
			from = journal.DueKey{Due: m.key.Due, Seq: m.key.Seq + 1}
		}
	}
	return err
}
