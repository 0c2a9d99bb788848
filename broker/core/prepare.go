package core

import (
	"bytes"

	"github.com/warren-mq/warren/broker/journal"
)

// Prepared is a topology that a member has built while another still leads.
// Building it is most of the work of Open, so a planned handover is that much shorter.
type Prepared struct {
	broker *Broker // nil once it has been taken
	// objects holds the metadata that it was built from, by key.
	objects  map[string][]byte
	level    journal.Level
	migrated bool
	used     bool
}

// Prepare builds the topology from a log that is not yet the member's to write. It starts
// nothing, so a Prepared that is not needed can just be dropped. It may return nil.
func Prepare(config Config) *Prepared {
	b, stored := newBroker(config), readStored(config.Log, nil)
	if b.restoreTopology(stored) != nil || b.TopologyTicket() != 0 {
		return nil // Open must do it, as there is something to report or to log.
	}
	p := &Prepared{broker: b, objects: make(map[string][]byte, b.objects), level: stored.level, migrated: stored.migrated}
	for prefix := range storedKinds {
		for _, entry := range stored.byPrefix[prefix] {
			p.objects[entry.key] = entry.value
		}
	}
	return p
}

// Used says that Open has built on it.
func (p *Prepared) Used() bool { return p != nil && p.used }

// take returns the broker, brought up to date and attached to the leadership's log. It returns
// nil if anything but new exchanges, queues and bindings has changed in the topology meanwhile.
func (p *Prepared) take(config Config) (*Broker, *storedState) {
	if p == nil || p.broker == nil {
		return nil, nil
	}
	b, objects := p.broker, p.objects
	p.broker, p.objects = nil, nil
	unchanged := 0
	added := readStored(config.Log, func(key string, value []byte) bool {
		earlier, found := objects[key]
		if found && bytes.Equal(earlier, value) {
			unchanged++
		}
		return found
	})
	if unchanged < len(objects) || added.level != p.level || added.migrated != p.migrated || added.bearsOnOthers() {
		return nil, nil
	}
	b.attach(config.Log, config.Scratch)
	b.lastID = max(b.lastID, added.lastID)
	for prefix, empty := range storedKinds {
		b.decode(added.byPrefix[prefix], empty)
	}
	_, err := b.Change(func(c *Change) error {
		c.Operator, c.restoring, c.lanes = true, true, added.lanes
		c.restoreAll(added.byPrefix[exchangePrefix], added.byPrefix[queuePrefix], added.byPrefix[bindingPrefix])
		return nil
	})
	if err != nil {
		return nil, nil
	}
	p.used = true
	return b, added
}

// bearsOnOthers says that some object must be restored before others. That holds for the
// kinds with no id, such as policies, and at level 1 for a queue, which may have a policy in it.
func (s *storedState) bearsOnOthers() bool {
	for prefix := range storedKinds {
		if entries := s.byPrefix[prefix]; len(entries) > 0 && (entries[0].id == 0 || s.level < journal.Level2) {
			return true
		}
	}
	return false
}
