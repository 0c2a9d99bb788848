package core

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// QueueSpec is what queue.declare asks for.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      wire.Table
	Policy                         Policy
}

// RandomName returns the prefix and 22 unguessable characters.
func RandomName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

// settings checks a spec's arguments against its flags.
func (s *QueueSpec) settings(v *VHost) (queue.Settings, error) {
	settings, err := queue.ParseSettings(s.Policy.Over(s.Arguments))
	if bad, ok := errors.AsType[*queue.ArgumentError](err); ok {
		return settings, wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for %s: %s", bad.Name, describe(queueKind, s.Name, v), bad.Reason)
	}
	var property string
	switch {
	case settings.Type != queue.Quorum:
		return settings, nil
	case s.AutoDelete:
		property = "auto-delete"
	case s.Exclusive:
		property = "exclusive-owner"
	case !s.Durable:
		property = "non-durable"
	default:
		return settings, nil
	}
	return settings, wire.Errorf(wire.PreconditionFailed, "invalid property '%s' for %s", property, describe(queueKind, s.Name, v))
}

func newQueue(v *VHost, id uint64, spec QueueSpec, settings queue.Settings) *Queue {
	q := &Queue{
		vhost: v, account: v.account, id: id, name: spec.Name, spec: spec, deadLetter: settings.DeadLetter,
		state: queue.New(id, spec.Durable, settings), autoDelete: spec.AutoDelete, lastUsed: now(),
	}
	q.endpoint.queue, q.getter.queue = q, q
	return q
}

// DeclareQueue creates a shared queue, checks an existing one or, with control.ManagedBy, edits it.
func (c *Change) DeclareQueue(v *VHost, spec QueueSpec) (created bool, err error) {
	if spec.Name == "" || spec.Exclusive {
		return false, wire.Errorf(wire.PreconditionFailed, "only a connection can declare an exclusive or server-named queue")
	}
	if reserved(spec.Name) {
		return false, errReservedQueue(spec.Name)
	}
	return c.declareQueue(v, spec, nil)
}

func errReservedQueue(name string) error {
	return wire.Errorf(wire.AccessRefused, "queue name '%s' contains reserved prefix 'amq.*'", name)
}

func (c *Change) declareQueue(v *VHost, spec QueueSpec, by *Session) (created bool, err error) {
	claim, err := c.takeClaim(&spec.Arguments)
	if err != nil {
		return false, err
	}
	spec.Durable = spec.Durable && !spec.Exclusive
	q := v.queues[spec.Name]
	switch {
	case claim.releases():
		if q != nil && q.mark.managed() {
			c.markQueue(q, "")
		}
		return false, nil
	case q != nil && (!q.usableBy(by) || spec.Exclusive != q.spec.Exclusive):
		return false, q.errLocked()
	case claim.made:
		return q == nil, c.claimQueue(v, q, spec, claim.owner)
	case q == nil:
		_, err := c.createQueue(v, spec, 0, by)
		return err == nil, err
	case q.mark.managed():
		// The manifest decides, as long as the client gets what it relies on.
		return false, same("durable", q, spec.Durable || q.spec.Durable, q.spec.Durable)
	default:
		return false, cmp.Or(
			same("durable", q, spec.Durable, q.spec.Durable),
			same("auto_delete", q, spec.AutoDelete, q.spec.AutoDelete),
			sameArguments(q, spec.Arguments, q.spec.Arguments, queue.ComparedArguments...),
			same("x-queue-type", q, typeOf(spec.Arguments), typeOf(q.spec.Arguments)))
	}
}

func typeOf(arguments wire.Table) string {
	value, _ := arguments.Get("x-queue-type")
	return cmp.Or(string(value.Data), string(queue.Classic))
}

func (q *Queue) usableBy(s *Session) bool { return q.owner == nil || q.owner == s }

func (q *Queue) errLocked() error {
	return wire.Errorf(wire.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", q)
}

func (c *Change) createQueue(v *VHost, spec QueueSpec, id uint64, by *Session) (*Queue, error) {
	settings, err := spec.settings(v)
	if err = cmp.Or(err, checkName("queue name", spec.Name)); err != nil {
		return nil, err
	}
	q := newQueue(v, c.newID(id), spec, settings)
	if err := c.admit(q, spec.Durable); err != nil {
		return nil, err
	}
	insert(c, v.queues, spec.Name, q)
	if spec.Exclusive {
		q.owner = by
		insert(c, by.exclusive, q, struct{}{})
	}
	c.markQueue(q, "")
	if !c.restoring {
		assign(c, &c.broker.totals.created, c.broker.totals.created+1)
		if settings.Expires != queue.Unlimited {
			c.reconfigure(q, settings) // which sets the timer
		}
	}
	return q, nil
}

// claimQueue makes a queue what the spec says, with its messages kept.
func (c *Change) claimQueue(v *VHost, q *Queue, spec QueueSpec, owner string) error {
	settings, err := spec.settings(v)
	switch {
	case err != nil:
		return err
	case spec.AutoDelete || spec.Exclusive || settings.Expires != queue.Unlimited:
		return wire.Errorf(wire.PreconditionFailed, "managed %s cannot be auto-delete or exclusive, or have x-expires", describe(queueKind, spec.Name, v))
	case q == nil:
		if q, err = c.createQueue(v, spec, 0, nil); err != nil {
			return err
		}
	case spec.Durable != q.spec.Durable:
		return same("durable", q, spec.Durable, q.spec.Durable)
	case owner == q.mark.ManagedBy && bytes.Equal(spec.Arguments.Raw(), q.spec.Arguments.Raw()):
		return nil
	default:
		assign(c, &q.spec, spec)
		c.reconfigure(q, settings)
	}
	c.markQueue(q, owner)
	return nil
}

func (c *Change) reconfigure(q *Queue, settings queue.Settings) {
	assign(c, &q.deadLetter, settings.DeadLetter)
	c.after = append(c.after, func() {
		c.work.lock(q)
		q.autoDelete = q.spec.AutoDelete
		q.state.Configure(settings)
		c.work.unlock(q)
	})
}

func (c *Change) markQueue(q *Queue, owner string) {
	c.setMark(&q.mark, owner)
	if s := &q.spec; s.Durable {
		c.define(idKey(queuePrefix, q.id), &storedQueue{q.vhost.name, s.Name, s.AutoDelete, s.Arguments.Raw(), s.Policy.stored(), q.mark})
	}
}

// deleteQueue returns how many messages were ready. For the operator, "empty" means that none is held at all.
func (c *Change) deleteQueue(q *Queue, ifUnused, ifEmpty bool) (int64, error) {
	if err := c.guard(&q.mark, "delete", q); err != nil {
		return 0, err
	}
	var err error
	q.mu.Lock()
	counts := q.state.Counts()
	switch {
	case ifEmpty && (counts.Held() > counts.Unacked || c.Operator && counts.Unacked > 0):
		err = wire.Errorf(wire.PreconditionFailed, "%s not empty", q)
	case ifUnused && counts.Consumers > 0:
		err = wire.Errorf(wire.PreconditionFailed, "%s in use", q)
	default:
		c.destroy(q)
	}
	q.mu.Unlock()
	if err != nil {
		return 0, err
	}
	c.removeQueue(q)
	return counts.Ready, nil
}

// deleteIf deletes, of the broker's own accord, the queues for which the condition holds while they are locked.
func (b *Broker) deleteIf(condition func(q *Queue) bool, queues ...*Queue) {
	// Each Change waits for the publishers' batches, and then makes them wait.
	const together = 1024
	for some := range slices.Chunk(queues, together) {
		_, _ = b.Change(func(c *Change) error { // which fails only once the broker has closed
			for _, q := range some {
				q.mu.Lock()
				doomed := !q.ended && condition(q)
				if doomed {
					c.destroy(q)
				}
				q.mu.Unlock()
				if doomed {
					c.removeQueue(q)
				}
			}
			return nil
		})
	}
}

// destroy ends a locked queue's messages and consumers.
func (c *Change) destroy(q *Queue) {
	if q.ended {
		return
	}
	for consumer := range q.state.Consumers() {
		consumer.Outlet.(*outlet).sink.Cancelled()
	}
	q.state.Destroy(&c.work.step)
	q.end()
	q.updateCounts()
	if q.role != holding {
		c.broker.totals.ofDeleted.Add(q.totals())
	}
}

// removeQueue takes a destroyed queue out of the topology.
func (c *Change) removeQueue(q *Queue) {
	b := c.broker
	delete(q.vhost.queues, q.name)
	c.removeInbound(&q.endpoint)
	b.objects--
	b.totals.deleted++
	if q.spec.Durable {
		c.undefine(idKey(queuePrefix, q.id))
		c.undefine(idKey(queue.HorizonPrefix, q.id))
	}
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	} else {
		b.history.bury(control.ObjectID{Kind: control.KindQueue, VHost: q.vhost.name, Name: q.name})
	}
}
