package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// MaxObjects bounds the virtual hosts, users, policies, exchanges, queues and bindings, taken together.
const MaxObjects = 5_000_000

// Change is an atomic change of the topology or the accounts. Its methods check
// no permission. Most can be undone, so any number of them may be combined. One
// that deletes a virtual host, exchange, queue or binding cannot: it must come last, and not in a dry run.
type Change struct {
	// Operator lets the change own, edit and delete managed objects, and go on during an alarm.
	Operator bool
	// DryRun undoes the change at its end, even if it succeeds.
	DryRun bool
	// KeepMessages refuses the change if it has any Discards.
	KeepMessages bool

	broker    *Broker
	operation *operation
	// mayOwn lets an administrator own, edit and delete managed objects, though alarms apply.
	mayOwn bool
	// unlimited is for what the broker makes by itself, which no limit or alarm may refuse.
	unlimited bool
	// restoring says that the records are in the log already, with these lanes by owner.
	restoring bool
	lanes     map[uint64][]journal.LaneInfo

	// removed counts the ready messages of a queue that was deleted.
	removed int64

	// within is the virtual host whose routing lock it holds, or nil.
	within *VHost
	// locked lists the virtual hosts whose publishers wait for the change, and created those that it made.
	locked, created []*VHost
	// edited lists the existing queues that get other settings, and rematched the virtual hosts whose policies changed.
	edited    []*Queue
	rematched map[*VHost]struct{}
	// lostAdministrator names a user who could administer the broker before the change, and cannot after it.
	lostAdministrator string

	undo []func()
	// after runs once the records are in the log, and followUps once the topology is unlocked too.
	after     []func()
	followUps []func() error
}

// Change runs apply with the topology locked. If that fails, nothing has changed;
// if not, the change lasts once the ticket is committed.
func (b *Broker) Change(apply func(c *Change) error) (journal.Ticket, error) {
	return b.changeIn(nil, apply)
}

// changeIn is Change for one that edits a virtual host, unless that is nil. It holds up no other while it waits for that one's publishers.
func (b *Broker) changeIn(v *VHost, apply func(c *Change) error) (journal.Ticket, error) {
	c := &Change{broker: b, operation: b.newOperation(), within: v}
	err := c.run(apply)
	c.operation.finish()
	for _, followUp := range c.followUps {
		if err == nil {
			err = followUp()
		}
	}
	if err != nil {
		return 0, err
	}
	return b.TopologyTicket(), nil
}

func (c *Change) run(apply func(c *Change) error) error {
	b := c.broker
	c.lockBroker()
	defer c.unlock()
	if chans.Closed(b.closed) {
		return journal.ErrClosed
	}
	err := apply(c)
	if err == nil {
		err = c.check()
	}
	if err != nil || c.DryRun {
		c.rollBack()
		return asRefusal(err)
	}
	if c.operation.store() {
		b.topologyTicket.Store(uint64(c.operation.ticket))
	}
	for _, run := range c.after {
		run()
	}
	for v := range c.rematched {
		c.policySet(v)
		c.followUps = append(c.followUps, v.applyPolicies)
	}
	return nil
}

// check holds the rules that are about the outcome, however it came about.
func (c *Change) check() error {
	if err := c.checkAdministrators(); err != nil {
		return err
	}
	if c.KeepMessages {
		return RefuseDiscards(c.Discards())
	}
	return nil
}

func (c *Change) rollBack() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	records := c.operation.records()
	records.Data = records.Data[:0]
	c.followUps = nil
}

// lockBroker takes Broker.mu and any routing lock. It never waits for the second while it holds the first.
func (c *Change) lockBroker() {
	b, v := c.broker, c.within
	// The broker's comes first if it can, so that publishers go on during another virtual host's long change.
	b.mu.Lock()
	if v != nil && !v.routing.TryLock() {
		b.mu.Unlock()
		v.await(&v.routing)
		b.mu.Lock()
	}
}

// await takes one of the virtual host's locks, and has the batches that hold it end early.
func (v *VHost) await(lock *sync.RWMutex) {
	v.awaited.Add(1)
	lock.Lock()
	v.awaited.Add(-1)
}

// lock makes a virtual host's publishers wait until the change ends. It comes
// before any edit of its exchanges, queues or bindings, and before any queue is locked.
func (c *Change) lock(v *VHost) {
	if !v.locked {
		v.await(&v.mu)
		v.locked = true
		c.locked = append(c.locked, v)
	}
}

func (c *Change) unlock() {
	for _, v := range c.locked {
		v.locked = false
		v.edits.Add(1)
		v.mu.Unlock()
	}
	if c.within != nil {
		c.within.routing.Unlock()
	}
	c.broker.mu.Unlock()
}

// topologyTurn is how long a slice of changes, or a batch that a change waits for, goes on holding the topology.
const topologyTurn = 2 * time.Millisecond

// inSlices changes many objects of a virtual host in as many changes as it takes to keep each one short.
func inSlices[T any](v *VHost, objects []T, apply func(c *Change, object T)) error {
	for len(objects) > 0 {
		_, err := v.broker.changeIn(v, func(c *Change) error {
			c.lock(v)
			for start := time.Now(); len(objects) > 0 && time.Since(start) < topologyTurn; objects = objects[1:] {
				apply(c, objects[0])
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// TopologyTicket covers every Change so far. An answer that says that an object exists, or does not, waits for it.
func (b *Broker) TopologyTicket() journal.Ticket { return journal.Ticket(b.topologyTicket.Load()) }

// requireLevel refuses what the first release could not read, while one of its members may be in the group.
func (c *Change) requireLevel(feature string) error {
	return c.broker.log.RequireLevel(journal.Level2, feature)
}

// asRefusal gives a feature that waits for the feature level its reply code.
func asRefusal(err error) error {
	if waits, ok := errors.AsType[*journal.LevelError](err); ok {
		return fmt.Errorf("%w: %w", wire.Errorf(wire.PreconditionFailed, "%v", waits), waits)
	}
	return err
}

// admit counts a new object and charges an account for its memory, unless there is no room for it.
func (c *Change) admit(what fmt.Stringer, account *budget.Account, size int64, durable bool) error {
	if reason := c.shortage(account, size, durable); reason != "" {
		return wire.Errorf(wire.PreconditionFailed, "cannot declare %s: %s", what, reason)
	}
	assign(c, &c.broker.objects, c.broker.objects+1)
	c.charge(account, size)
	return nil
}

func (c *Change) shortage(account *budget.Account, size int64, durable bool) string {
	if c.restoring || c.unlimited {
		return ""
	}
	// Topology stops short of the account's limit, so that clients can still connect, and its queues can hold messages.
	margin := max(c.broker.budget.Capacity(budget.State)/40, account.Holds(budget.State)/6)
	switch alarm := account.Alarm(); {
	case c.broker.objects >= MaxObjects:
		return fmt.Sprintf("the limit of %d objects is reached", MaxObjects)
	case !account.Affords(budget.State, size+margin), alarm.Has(budget.LowOnMemory) && !c.Operator:
		return "the broker is " + budget.LowOnMemory
	case alarm.Has(budget.LowOnDisk) && !c.Operator && durable: // consumers may need a transient queue to drain the disk
		return "the broker is " + budget.LowOnDisk
	default:
		return ""
	}
}

// dismiss is the reverse of admit.
func (c *Change) dismiss(account *budget.Account, size int64) {
	assign(c, &c.broker.objects, c.broker.objects-1)
	c.charge(account, -size)
}

func (c *Change) charge(account *budget.Account, size int64) {
	account.Charge(budget.State, size)
	if !c.restoring {
		c.onUndo(func() { account.Charge(budget.State, -size) })
	}
}

func (c *Change) onUndo(undo func()) {
	if !c.restoring {
		c.undo = append(c.undo, undo)
	}
}

// assign sets a field in a way that can be undone.
func assign[T any](c *Change, field *T, value T) {
	if !c.restoring {
		old := *field
		c.onUndo(func() { *field = old })
	}
	*field = value
}

// insert sets an entry of a map in a way that can be undone.
func insert[K comparable, V any](c *Change, m map[K]V, key K, value V) {
	keepEntry(c, m, key)
	m[key] = value
}

// remove deletes an entry of a map in a way that can be undone.
func remove[K comparable, V any](c *Change, m map[K]V, key K) {
	keepEntry(c, m, key)
	delete(m, key)
}

func keepEntry[K comparable, V any](c *Change, m map[K]V, key K) {
	if c.restoring {
		return
	}
	if old, present := m[key]; present {
		c.onUndo(func() { m[key] = old })
	} else {
		c.onUndo(func() { delete(m, key) })
	}
}

// newID returns the id that a restored object has, or else an unused one.
func (c *Change) newID(restored uint64) uint64 {
	if restored != 0 {
		return restored
	}
	c.broker.lastID++
	return c.broker.lastID
}

// save logs an object under its key.
func (c *Change) save(key string, stored storedObject) {
	if !c.restoring {
		value, _ := json.Marshal(stored) //nolint:errchkjson // stored objects hold only strings, bytes, integers and booleans
		c.operation.records().Set(key, value)
	}
}

func (c *Change) erase(key string) { c.operation.records().Unset(key) }

func refuse(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}
