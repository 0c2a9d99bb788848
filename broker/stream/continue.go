package stream

import (
	"cmp"
	"strings"
)

// Continue makes a new stream the successor of one in a backup, given that one's keys and values and the
// number of its first message, or 0 if it had none. The messages that are then appended get their old offsets.
func (s *Stream) Continue(stored map[string][]byte, first uint64) {
	for key, value := range stored {
		_, name, isPosition := strings.Cut(key[len(Prefix):], "/")
		switch {
		case !isPosition:
			s.next = max(cmp.Or(first, number(value, 0)), 1)
			s.copied = int64(number(value, 4))
		case s.positions[name] == nil && s.CheckName(name) == nil:
			p := s.addPosition(name)
			p.mark = mark{seq: max(number(value, 0), 1)}
			s.noteMoved(p)
		}
	}
	s.first, s.unrecorded = s.next, true
}
