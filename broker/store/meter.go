package store

import "github.com/warren-mq/warren/broker/journal"

// A meter implements journal.Meter for as long as it is its set's current one.
type meter struct{ set *segmentSet }

// Meter implements journal.Metered.
func (s *segmentSet) Meter() journal.Meter {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meter = &meter{s}
	s.index.TrackChanges(true)
	return s.meter
}

func (m *meter) Changes(visit func(journal.LaneUsage)) {
	var changes []journal.LaneUsage
	m.set.mu.Lock()
	if m.set.meter == m {
		changes = m.set.index.TakeChanges()
	}
	m.set.mu.Unlock()
	for _, usage := range changes {
		visit(usage)
	}
}

func (m *meter) Close() {
	m.set.mu.Lock()
	defer m.set.mu.Unlock()
	if m.set.meter == m {
		m.set.meter = nil
		m.set.index.TrackChanges(false)
	}
}
