package core

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// MaxObjects bounds the virtual hosts, users, exchanges, queues and bindings, taken together.
const MaxObjects = 5_000_000

// Change is an atomic change of the topology or the accounts. Its methods check
// no permission. Those that create or edit can be undone, so any number of them
// may be combined; one that deletes must not be followed by an error.
type Change struct {
	broker *Broker
	work   *work
	// Operator lets the change mark, edit and delete managed objects, and go on during an alarm.
	Operator bool
	// standIn lets it mark, edit and delete them too, but alarms apply.
	standIn bool
	undo    []func()
	// after runs once the records are in the log.
	after []func()
	// restoring says that the records are there already, with these streams by owner.
	restoring bool
	streams   map[uint64][]journal.LaneInfo
}

// Change runs apply with the topology locked. If it fails, nothing has changed;
// if not, the change lasts once the ticket is committed.
func (b *Broker) Change(apply func(c *Change) error) (journal.Ticket, error) {
	c := &Change{broker: b, work: b.newWork()}
	defer c.work.finish()
	b.mu.Lock()
	defer b.mu.Unlock()
	if chans.Closed(b.closed) {
		return 0, journal.ErrClosed
	}
	if err := apply(c); err != nil {
		for _, undo := range slices.Backward(c.undo) {
			undo()
		}
		records := c.work.records()
		records.Data = records.Data[:0]
		return 0, err
	}
	if c.work.store() {
		b.topologyTicket.Store(uint64(c.work.ticket))
	}
	for _, run := range c.after {
		run()
	}
	return b.TopologyTicket(), nil
}

// TopologyTicket covers every Change so far. An answer that says that an object exists, or does not, waits for it.
func (b *Broker) TopologyTicket() journal.Ticket { return journal.Ticket(b.topologyTicket.Load()) }

// admit counts a new object, unless there is no room for it.
func (c *Change) admit(what fmt.Stringer, durable bool) error {
	b := c.broker
	if !c.restoring {
		if b.objects >= MaxObjects {
			return wire.Errorf(wire.PreconditionFailed, "cannot declare %s: the limit of %d objects is reached", what, MaxObjects)
		}
		// Consumers may need a transient queue in order to drain the disk.
		if alarm := b.Alarm(); alarm != nil && !c.Operator && (durable || alarm.Reasons[0] == budget.LowOnMemory) {
			return wire.Errorf(wire.PreconditionFailed, "cannot declare %s: the broker is %s", what, alarm.Reasons[0])
		}
	}
	b.objects++
	c.onUndo(func() { b.objects-- })
	return nil
}

func (c *Change) onUndo(undo func()) {
	if !c.restoring {
		c.undo = append(c.undo, undo)
	}
}

// assign sets a field in a way that can be undone.
func assign[T any](c *Change, field *T, value T) {
	old := *field
	*field = value
	c.onUndo(func() { *field = old })
}

// insert adds to a map in a way that can be undone.
func insert[K comparable, V any](c *Change, m map[K]V, key K, value V) {
	m[key] = value
	c.onUndo(func() { delete(m, key) })
}

// newID returns the id that a restored object has, or else an unused one.
func (c *Change) newID(restored uint64) uint64 {
	if restored != 0 {
		return restored
	}
	c.broker.lastID++
	return c.broker.lastID
}

func (c *Change) define(key string, stored definition) {
	if !c.restoring {
		value, _ := json.Marshal(stored) //nolint:errchkjson // definitions hold only strings, bytes and booleans
		c.work.records().Set(key, value)
	}
}

func (c *Change) undefine(key string) { c.work.records().Unset(key) }

// mark says which Kubernetes resource manages an object.
type mark struct {
	ManagedBy string `json:"managedBy,omitempty"`
	// ReleasedBy is the last owner of an object that has none now.
	ReleasedBy string `json:"releasedBy,omitempty"`
	// revision is when the object last changed; see history.
	revision uint64
}

func (m *mark) managed() bool { return m.ManagedBy != "" }

// keepsMessages outlasts a release, for an object is released so that its messages are not lost.
func (m *mark) keepsMessages() bool { return m.managed() || m.ReleasedBy != "" }

// setMark notes a change to an object, and its owner from now on.
func (c *Change) setMark(m *mark, owner string) {
	next := mark{ManagedBy: owner, revision: c.broker.history.changed()}
	if owner == "" {
		next.ReleasedBy = m.ManagedBy + m.ReleasedBy // one of them is empty
	}
	assign(c, m, next)
}

// guard refuses to let anyone but the operator touch a managed object.
func (c *Change) guard(m *mark, verb string, what fmt.Stringer) error {
	if m.managed() && !c.Operator && !c.standIn {
		return wire.Errorf(wire.AccessRefused, "cannot %s %s: it is managed by %s", verb, what, m.ManagedBy)
	}
	return nil
}
