package core

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// QueueSpec is what queue.declare asks for.
type QueueSpec = topology.Queue

// declaration is what a queue's or an exchange's settings depend on, besides its spec. It is guarded as the topology is.
type declaration struct {
	// level is the feature level at which its arguments were accepted.
	level journal.Level
	// defaultType says that the broker added x-queue-type, and not the client.
	defaultType bool
	match       topology.Match
	imported    *importedPolicy
	// subscriber is the tenant of a subscriber's queue.
	subscriber *tenant
}

// RandomName returns the prefix and 22 unguessable characters.
func RandomName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

// RandomID returns a number that is not zero, and that nobody else will pick.
func RandomID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return binary.BigEndian.Uint64(random[:]) | 1
}

func (q *Queue) declared() topology.Declared {
	return topology.Declared{
		Class: q.spec.Class(), Arguments: q.spec.Arguments, Level: int(q.level), Managed: q.ownership.keepsMessages(), Subscriber: q.subscriber != nil,
	}
}

func (q *Queue) effective() topology.Effective { return topology.Resolve(q.declared(), q.match) }

// newSettings is the settings that the queue has under some policies.
func (q *Queue) newSettings(match topology.Match) queue.Settings {
	effective := topology.Resolve(q.declared(), match)
	settings := queue.NewSettings(effective)
	settings.ConsumerTimeout = effective.Int(topology.ConsumerTimeout, cmp.Or(q.vhost.broker.config.ConsumerTimeout.Milliseconds(), queue.DefaultConsumerTimeout))
	if q.subscriber != nil {
		settings.Subscribe()
	}
	return settings
}

// payer is the account that the queue is charged to.
func (q *Queue) payer() *budget.Account {
	if q.subscriber != nil {
		return q.subscriber.subscriptions
	}
	return q.vhost.account
}

func (q *Queue) size() int64 {
	return queueSize + textSize(q.vhost.name, q.name) + tableSize(q.spec.Arguments)
}

// checkArguments refuses new arguments that are bad, or that wait for the feature level.
func (c *Change) checkArguments(what string, class topology.Class, arguments wire.Table) error {
	if err := argumentError(what, topology.Check(class, arguments)); err != nil {
		return err
	}
	if s := topology.Newest(class, arguments); s != nil {
		return c.broker.log.RequireLevel(journal.Level(s.Level), s.Argument)
	}
	return nil
}

func argumentError(what string, err error) error {
	switch bad, ok := errors.AsType[*topology.ArgumentError](err); {
	case err == nil:
		return nil
	case !ok:
		return refuse("%v", err)
	case bad.Reason == topology.OfAnotherType:
		return errOfAnotherType(bad.Name, what, topology.Stream)
	default:
		return refuse("invalid arg '%s' for %s: %s", bad.Name, what, bad.Reason)
	}
}

func (c *Change) checkQueue(v *VHost, spec *QueueSpec) error {
	what := describe(queueKind, spec.Name, v)
	if err := cmp.Or(c.checkArguments(what, spec.Class(), spec.Arguments), checkName("queue name", spec.Name)); err != nil {
		return err
	}
	if property := classicOnly(spec); property != "" && spec.Type() != topology.Classic {
		return refuse("invalid property '%s' for %s", property, what)
	}
	if spec.Type() == topology.Stream {
		return c.requireLevel("a stream")
	}
	return nil
}

// classicOnly names a property of the spec that only a classic queue can have, or returns "".
func classicOnly(spec *QueueSpec) string {
	switch {
	case spec.AutoDelete:
		return "auto-delete"
	case spec.Exclusive:
		return "exclusive-owner"
	case !spec.Durable:
		return "non-durable"
	default:
		return ""
	}
}

// defaultQueueType is for queues that name none. The first release would refuse a second declare
// of a queue that got its type this way, so the broker's default waits for feature level 2.
func (v *VHost) defaultQueueType() topology.QueueType {
	if v.broker.log.Level() < journal.Level2 {
		return topology.Classic
	}
	return cmp.Or(v.settings.DefaultQueueType, v.broker.config.DefaultQueueType, topology.Classic)
}

func hasType(spec *QueueSpec) bool {
	_, set := spec.Arguments.Get(topology.Type.Argument)
	return set
}

// newQueue returns a queue that is not in the topology yet, and has no state.
func newQueue(v *VHost, id uint64, spec QueueSpec) *Queue {
	q := &Queue{vhost: v, account: v.account, id: id, name: spec.Name, spec: spec, autoDelete: spec.AutoDelete, lastUsed: now()}
	q.endpoint.queue = q
	q.level, q.logged = v.broker.log.Level(), spec.Durable
	return q
}

// DeclareQueue creates a shared queue, checks an existing one or, with control.ManagedBy, edits it.
func (c *Change) DeclareQueue(v *VHost, spec QueueSpec) (created bool, err error) {
	if spec.Name == "" || spec.Exclusive {
		return false, refuse("only a connection can declare an exclusive or server-named queue")
	}
	if reserved(spec.Name) {
		return false, errReservedQueue(spec.Name)
	}
	return c.declareQueue(v, spec, nil)
}

// ImportQueue is DeclareQueue, except that a managed queue is left as it is, and its owner is returned.
func (c *Change) ImportQueue(v *VHost, spec QueueSpec) (owner string, err error) {
	if q := v.queues[spec.Name]; q != nil && q.ownership.managed() {
		return q.ownership.ManagedBy, nil
	}
	_, err = c.DeclareQueue(v, spec)
	return "", err
}

func errReservedQueue(name string) error {
	return wire.Errorf(wire.AccessRefused, "queue name '%s' contains reserved prefix 'amq.*'", name)
}

func (c *Change) declareQueue(v *VHost, spec QueueSpec, by *Session) (created bool, err error) {
	manifest, err := c.takeManifest(&spec.Arguments)
	if err != nil {
		return false, err
	}
	spec.Durable = spec.Durable && !spec.Exclusive
	q := v.queues[spec.Name]
	switch {
	case manifest.releases():
		if q != nil && q.ownership.managed() {
			q.release(c)
		}
		return false, nil
	case q == nil:
		_, err := c.createQueue(v, spec, manifest, by)
		return err == nil, err
	case manifest.present && q.owner == nil && !spec.Exclusive:
		return false, c.editQueue(q, spec, manifest)
	case manifest.present:
		return false, q.errLocked()
	default:
		return false, q.checkRedeclare(&spec, by)
	}
}

// checkRedeclare says why a client's declare does not describe this queue, if it does not.
func (q *Queue) checkRedeclare(spec *QueueSpec, by *Session) error {
	durable := spec.Durable && !spec.Exclusive
	switch {
	case !q.usableBy(by) || spec.Exclusive != q.spec.Exclusive:
		return q.errLocked()
	case q.ownership.managed():
		// The manifest decides, as long as the client gets what it relies on.
		return same("durable", q, durable || q.spec.Durable, q.spec.Durable)
	}
	queueType := spec.Type()
	// A change of the default type must not break the clients that name none.
	if !hasType(spec) && (q.defaultType || q.spec.Type() == q.vhost.defaultQueueType()) {
		queueType = q.spec.Type()
	}
	return cmp.Or(
		same("durable", q, durable, q.spec.Durable),
		same("auto_delete", q, spec.AutoDelete, q.spec.AutoDelete),
		sameArguments(q, spec.Arguments, q.declared()),
		same(topology.Type.Argument, q, queueType, q.spec.Type()))
}

func (q *Queue) usableBy(s *Session) bool { return q.owner == nil || q.owner == s }

func (q *Queue) errLocked() error {
	return wire.Errorf(wire.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", q)
}

func (c *Change) createQueue(v *VHost, spec QueueSpec, manifest manifest, by *Session) (*Queue, error) {
	byDefault := !manifest.present && !hasType(&spec) && classicOnly(&spec) == "" && v.defaultQueueType() != topology.Classic
	if byDefault {
		spec.Arguments = spec.Arguments.With(topology.Type.Argument, wire.String(string(v.defaultQueueType()))).Sorted()
	}
	if err := cmp.Or(c.checkQueue(v, &spec), checkManaged(v, &spec, manifest)); err != nil {
		return nil, err
	}
	q := newQueue(v, c.newID(0), spec)
	q.defaultType, q.subscriber, q.ownership.ManagedBy = byDefault, c.tenant(manifest.subscriber), manifest.owner
	q.logged = spec.Durable || c.broker.KeepsSessions()
	if spec.Exclusive {
		// The queue of a direct reply-to consumer is made again when that comes back.
		q.owner, q.logged = by, by.recorder != nil && !isReplyQueue(spec.Name)
		insert(c, by.exclusive, q, struct{}{})
	}
	if err := c.addQueue(q); err != nil {
		return nil, err
	}
	c.saveQueue(q, manifest.owner)
	if q.logged {
		c.after = append(c.after, func() { q.declaredAt.Store(c.broker.topologyTicket.Load()) })
	}
	assign(c, &c.broker.totals.created, c.broker.totals.created+1)
	if q.state.Settings().Expires != queue.Unlimited {
		c.wake(q)
	}
	return q, nil
}

// addQueue puts a new or restored queue in the topology.
func (c *Change) addQueue(q *Queue) error {
	if err := c.admitQueue(q, true, 0); err != nil {
		return err
	}
	insert(c, q.vhost.queues, q.name, q)
	c.matchQueue(q)
	settings := q.newSettings(q.match)
	q.state, q.deadLetter, q.account = queue.New(q.id, q.spec.Durable, settings), settings.DeadLetter, q.payer()
	if q.spec.Type() == topology.Stream {
		q.stream = stream.New(q.id)
		q.stream.Retain(q.retention(q.match))
	}
	return nil
}

// admitQueue charges for a queue. One that only had its arguments edited is no newcomer to the limit on queues.
func (c *Change) admitQueue(q *Queue, newcomer bool, roomBefore int64) error {
	if newcomer {
		if err := c.checkQueueLimits(q); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.checkSubscriber(q, roomBefore), c.admit(q, q.payer(), q.size(), q.spec.Durable && newcomer)); err != nil {
		return err
	}
	c.countQueue(q, 1)
	return nil
}

func (c *Change) dismissQueue(q *Queue) {
	c.dismiss(q.payer(), q.size())
	c.countQueue(q, -1)
}

func checkManaged(v *VHost, spec *QueueSpec, manifest manifest) error {
	_, expires := spec.Arguments.Get(topology.Expires.Argument)
	if manifest.present && (spec.AutoDelete || spec.Exclusive || expires) {
		return refuse("managed %s cannot be auto-delete or exclusive, or have x-expires", describe(queueKind, spec.Name, v))
	}
	return nil
}

// matchesManifest reports whether the queue is already what a manifest asks for.
func (q *Queue) matchesManifest(spec *QueueSpec, manifest manifest) bool {
	return q.ownership.managed() && manifest.owner == q.ownership.ManagedBy && manifest.subscriber == q.subscriber.nameOrNone() &&
		spec.Durable == q.spec.Durable && !spec.AutoDelete && !spec.Exclusive && bytes.Equal(spec.Arguments.Raw(), q.spec.Arguments.Raw())
}

// editQueue makes a queue what its manifest says, with its messages kept.
func (c *Change) editQueue(q *Queue, spec QueueSpec, manifest manifest) error {
	if q.matchesManifest(&spec, manifest) {
		return nil
	}
	if err := cmp.Or(c.checkQueue(q.vhost, &spec), checkManaged(q.vhost, &spec, manifest), same("durable", q, spec.Durable, q.spec.Durable)); err != nil {
		return err
	}
	if q.stream != nil || spec.Type() == topology.Stream {
		if err := same(topology.Type.Argument, q, spec.Type(), q.spec.Type()); err != nil {
			return err
		}
	}
	changesHands := manifest.subscriber != q.subscriber.nameOrNone()
	if changesHands && manifest.subscriber != "" && manifest.owner != q.ownership.lastOwner() {
		return refuse("cannot adopt %s: it belongs to another tenant", q)
	}
	var roomBefore int64
	if !changesHands {
		roomBefore = q.room()
	}
	c.dismissQueue(q)
	assign(c, &q.spec, spec)
	assign(c, &q.declaration, declaration{level: c.broker.log.Level(), match: q.match, subscriber: c.tenant(manifest.subscriber)})
	if err := c.admitQueue(q, changesHands, roomBefore); err != nil {
		return err
	}
	c.saveQueue(q, manifest.owner)
	c.matchQueue(q)
	c.reconfigure(q, q.newSettings(q.match))
	c.edited = append(c.edited, q)
	if changesHands {
		c.after = append(c.after, func() { q.setAccount(q.payer()) })
	}
	return nil
}

// reconfigure puts other settings in force once the change is made.
func (c *Change) reconfigure(q *Queue, settings queue.Settings) {
	assign(c, &q.deadLetter, settings.DeadLetter)
	c.after = append(c.after, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if settings.Expires != q.state.Settings().Expires {
			q.lastUsed = c.operation.step.Now
		}
		q.autoDelete = q.spec.AutoDelete
		q.state.Configure(settings)
		c.startCensus(q)
		if q.stream != nil {
			q.stream.Retain(q.retention(q.match))
		}
		if q.reported != (queue.Counts{}) || q.chargedIDs > 0 || settings.Expires != queue.Unlimited {
			c.wake(q)
		}
	})
}

// wake has a queue act on its settings and set its timer, once the topology is unlocked.
func (c *Change) wake(q *Queue) {
	c.followUps = append(c.followUps, func() error {
		q.with(func(*operation) {})
		return nil
	})
}

func (c *Change) saveQueue(q *Queue, owner string) {
	c.setOwner(&q.ownership, owner)
	if q.logged {
		c.save(idKey(queuePrefix, q.id), storeQueue(q))
	}
	c.noteQueue(q)
}

// noteQueue has a queue reported, unless it is exclusive.
func (c *Change) noteQueue(q *Queue) {
	if q.owner == nil {
		c.broker.changes.add(q.objectID())
	}
}
