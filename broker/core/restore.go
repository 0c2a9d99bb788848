package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/topology"
)

// Restore repeats none of the checks of a declare, and never fails on a stored value: one
// bad object must not keep every member from leading. What cannot be read is logged and left in the log.

// storedEntry is one key of the log's metadata.
type storedEntry struct {
	key    string
	id     uint64
	value  []byte
	object storedObject // nil until it is decoded, and if it cannot be
}

// storedKinds says how to decode the entries under each prefix.
var storedKinds = map[string]func() storedObject{
	vhostPrefix:     func() storedObject { return new(storedVHost) },
	userPrefix:      func() storedObject { return new(storedUser) },
	tenantPrefix:    func() storedObject { return new(storedTenant) },
	parameterPrefix: func() storedObject { return new(Parameter) },
	policyPrefix:    func() storedObject { return new(storedPolicy) },
	exchangePrefix:  func() storedObject { return new(storedExchange) },
	queuePrefix:     func() storedObject { return new(storedQueue) },
	bindingPrefix:   func() storedObject { return new(storedBinding) },
}

// storedState is what a broker is restored from.
type storedState struct {
	// byPrefix holds the metadata, in the order of its ids.
	byPrefix map[string][]storedEntry
	lanes    map[uint64][]journal.LaneInfo // by owner
	ids      []journal.IDSetInfo
	// sideLanes, by their main lanes, and sideSets hold transient messages and their ids. The sets have their main names.
	sideLanes map[journal.LaneID][]journal.LaneInfo
	sideSets  []journal.IDSetInfo
	lastID    uint64
	level     journal.Level
	migrated  bool
}

// readStored leaves out the metadata for which skip, unless it is nil, returns true.
func readStored(log journal.Log, skip func(key string, value []byte) bool) *storedState {
	s := &storedState{byPrefix: map[string][]storedEntry{}, lanes: map[uint64][]journal.LaneInfo{}, level: log.Level()}
	s.sideLanes = map[journal.LaneID][]journal.LaneInfo{}
	log.Metadata(func(key string, value []byte) {
		if skip != nil && skip(key, value) {
			return
		}
		prefix, id := key[:strings.IndexByte(key, '/')+1], uint64(0)
		switch prefix {
		case exchangePrefix, queuePrefix, bindingPrefix, progressPrefix, queue.HorizonPrefix:
			id, _ = strconv.ParseUint(key[len(prefix):], 10, 64)
		case stream.Prefix:
			id = stream.Owner(key)
		}
		s.lastID = max(s.lastID, id)
		if key == lastIDKey {
			last, _ := strconv.ParseUint(string(value), 10, 64)
			s.lastID = max(s.lastID, last)
		}
		s.migrated = s.migrated || key == migratedKey
		s.byPrefix[prefix] = append(s.byPrefix[prefix], storedEntry{key: key, id: id, value: value})
	})
	for prefix := range storedKinds {
		slices.SortFunc(s.byPrefix[prefix], func(a, b storedEntry) int { return cmp.Compare(a.id, b.id) })
	}
	for _, lane := range log.Lanes() {
		id := queue.Owner(lane.ID)
		s.lastID = max(s.lastID, id)
		if main, side := lane.ID.Main(); side != 0 {
			s.sideLanes[main] = append(s.sideLanes[main], lane)
		} else {
			s.lanes[id] = append(s.lanes[id], lane)
		}
	}
	for _, set := range log.IDSets() {
		if main, isSide := set.Main(); isSide {
			set.IDSet = main
			s.sideSets = append(s.sideSets, set)
		} else {
			s.ids = append(s.ids, set)
		}
		s.lastID = max(s.lastID, set.Queue) // or a new queue could inherit those of a deleted one
	}
	return s
}

// restoreTopology builds every object, with its queues empty. It starts no timer
// and no goroutine, so that Prepare can call it on a member that does not lead.
func (b *Broker) restoreTopology(stored *storedState) error {
	byPrefix, first := stored.byPrefix, true
	b.lastID = stored.lastID
	for prefix, empty := range storedKinds {
		first = first && len(byPrefix[prefix]) == 0
		b.decode(byPrefix[prefix], empty)
	}
	_, err := b.Change(func(c *Change) error {
		c.Operator, c.restoring, c.lanes = true, true, stored.lanes
		c.restoreAll(byPrefix[vhostPrefix], byPrefix[userPrefix], byPrefix[tenantPrefix], byPrefix[policyPrefix], byPrefix[parameterPrefix])
		if !stored.migrated {
			c.restoreImportedPolicies(byPrefix[exchangePrefix], byPrefix[queuePrefix])
		}
		c.matchBuiltInExchanges()
		c.restoreAll(byPrefix[exchangePrefix], byPrefix[queuePrefix], byPrefix[bindingPrefix])
		c.restoring, c.unlimited = false, true
		return c.seed(first)
	})
	return err
}

// restoreContents gives the queues what they hold.
func (b *Broker) restoreContents(stored *storedState) error {
	all := b.allQueues()
	queues := make(map[uint64]*Queue, len(all))
	opened := now()
	for _, q := range all {
		queues[q.id], q.lastUsed = q, opened
	}
	restoreStreams(queues, stored)
	b.restoreMessages(queues, stored.lanes, stored.byPrefix[queue.HorizonPrefix])
	if err := b.rescue(stored.lanes); err != nil {
		return err
	}
	if err := b.restoreTransient(queues, stored); err != nil {
		return err
	}
	b.restoreIDs(queues, stored.ids)
	b.loadProgress(queues, stored.byPrefix[progressPrefix])
	b.restoreTokens(stored.byPrefix[tokenPrefix])
	for _, entry := range stored.byPrefix[figuresPrefix] {
		b.figures = entry.value
	}
	b.inherited.queues = queues
	for _, entry := range slices.Concat(stored.byPrefix[SessionPrefix], stored.byPrefix[LeasePrefix]) {
		b.inherited.records[entry.key] = entry.value
	}
	if b.unmigrated {
		go b.migrate()
	}
	b.resumeDeletions()
	return nil
}

// decode reads entries, on every core.
func (b *Broker) decode(entries []storedEntry, empty func() storedObject) {
	var decoders sync.WaitGroup
	for some := range slices.Chunk(entries, len(entries)/runtime.GOMAXPROCS(0)+256) {
		decoders.Go(func() {
			for i := range some {
				object := empty()
				if err := json.Unmarshal(some[i].value, object); err != nil {
					b.cannotRestore(some[i].key, err)
				} else {
					some[i].object = object
				}
			}
		})
	}
	decoders.Wait()
}

func (b *Broker) cannotRestore(key string, err error) {
	b.logger.Error("cannot restore a stored value; the broker goes on without it", "key", key, "error", err)
}

func (c *Change) restoreAll(kinds ...[]storedEntry) {
	for _, entries := range kinds {
		for _, entry := range entries {
			if entry.object == nil {
				continue
			}
			if err := entry.object.restore(c, entry.id); err != nil {
				c.broker.cannotRestore(entry.key, err)
			}
		}
	}
}

func (c *Change) restoreImportedPolicies(exchanges, queues []storedEntry) {
	groups := importedGroups{}
	for _, entry := range exchanges {
		if x, ok := entry.object.(*storedExchange); ok {
			groups.add(x.VHost, x.Name, topology.Exchanges, x.importedPolicy)
		}
	}
	for _, entry := range queues {
		if q, ok := entry.object.(*storedQueue); ok {
			groups.add(q.VHost, q.Name, topology.Queues, q.importedPolicy)
		}
	}
	for _, p := range groups.policies() {
		c.broker.unmigrated = true
		_ = c.restorePolicy(p, ownership{}) // nothing is refused during a restore
	}
}

// matchBuiltInExchanges catches up with the only objects that were restored before the policies.
func (c *Change) matchBuiltInExchanges() {
	for v := range c.rematched {
		for _, x := range v.exchanges {
			c.matchExchange(x)
			c.applyExchangeSettings(x)
		}
	}
	c.rematched = nil
}

// seed gives a new broker its virtual host and, if no other login is configured, guest.
func (c *Change) seed(first bool) error {
	if _, err := c.PutVHost(DefaultVHost, ""); err != nil || !first || c.broker.authenticator.HasConfigured() {
		return err
	}
	_, err := c.PutUser(auth.NewGuest(DefaultVHost))
	return err
}

// restoreMessages gives the queues their lanes, and leaves in the map those that have no queue.
func (b *Broker) restoreMessages(queues map[uint64]*Queue, lanes map[uint64][]journal.LaneInfo, horizons []storedEntry) {
	horizonOf := make(map[uint64][]byte, len(horizons))
	for _, entry := range horizons {
		horizonOf[entry.id] = entry.value
	}
	for id, q := range queues {
		if lanes[id] == nil && horizonOf[id] == nil {
			continue
		}
		q.state.Restore(lanes[id])
		q.state.RestoreHorizons(horizonOf[id])
		q.updateCounts()
		delete(lanes, id)
	}
}

// rescue makes queues for messages whose own was lost to a salvage, or cannot be read.
func (b *Broker) rescue(orphans map[uint64][]journal.LaneInfo) error {
	for id, lanes := range orphans {
		name := "recovered-" + strconv.FormatUint(id, 10)
		b.logger.Warn("found messages whose queue is not defined", "queue", name)
		_, err := b.Change(func(c *Change) error {
			c.unlimited = true
			v := b.vhosts[DefaultVHost]
			c.lock(v)
			for v.queues[name] != nil {
				name += "-again"
			}
			q := newQueue(v, id, QueueSpec{Name: name, Durable: true})
			if err := c.addQueue(q); err != nil {
				return err
			}
			c.saveQueue(q, "")
			q.state.Restore(lanes)
			q.state.SuspectAll()
			q.updateCounts()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restoredVHost lets objects be restored even if a salvage lost their virtual host.
func (c *Change) restoredVHost(name string) *VHost {
	v := c.broker.vhosts[name]
	if v == nil {
		v, _ = c.createVHost(name) // nothing is refused during a restore
	}
	return v
}

var errNameTaken = errors.New("another object has its name")

func (s *storedVHost) restore(c *Change, _ uint64) error {
	v := c.restoredVHost(s.Name)
	v.ownership, v.deleted = s.ownership, s.Deleting
	c.setVHostSettings(v, s.VHostSettings)
	return nil
}

func (s *storedUser) restore(c *Change, _ uint64) error {
	u := &user{User: s.User, broker: c.broker, ownership: ownership{s.ManagedBy, s.ReleasedBy}}
	c.broker.users[s.Name] = u
	return c.admit(u, c.broker.account, u.size(), true)
}

func (s *storedTenant) restore(c *Change, _ uint64) error {
	if t := c.tenant(s.Name); t != nil {
		c.setTenantLimits(t, s.Limits)
	}
	return nil
}

func (s *storedPolicy) restore(c *Change, _ uint64) error {
	return c.restorePolicy(s.policy(), s.ownership)
}

func (c *Change) restorePolicy(p topology.Policy, owner ownership) error {
	if p.VHost != "" {
		c.restoredVHost(p.VHost)
	}
	return c.addPolicy(&policy{topology.NewMatcher(p), c.broker, owner})
}

func (s *storedExchange) restore(c *Change, id uint64) error {
	v := c.restoredVHost(s.VHost)
	if v.exchanges[s.Name] != nil {
		return errNameTaken
	}
	spec := ExchangeSpec{Name: s.Name, Type: s.Type, Durable: !s.Transient, AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: s.Arguments.Table()}
	if _, _, err := newRouter[*endpoint](&spec); err != nil {
		return err
	}
	return c.addExchange(&Exchange{vhost: v, id: id, logged: true, spec: spec, ownership: s.ownership, declaration: s.declaration()}, s.ManagedBy)
}

func (s *storedQueue) restore(c *Change, id uint64) error {
	v := c.restoredVHost(s.VHost)
	if v.queues[s.Name] != nil {
		return errNameTaken
	}
	q := newQueue(v, id, QueueSpec{Name: s.Name, Durable: !s.Transient, Exclusive: s.Session != 0, AutoDelete: s.AutoDelete, Arguments: s.Arguments.Table()})
	q.logged = true
	q.consumed.Store(s.Consumed)
	if s.Session != 0 {
		q.owner = c.broker.absentOwner(s.Session, v)
		q.owner.exclusive[q] = struct{}{}
	}
	q.ownership, q.declaration = s.ownership, s.declaration()
	q.defaultType, q.subscriber = s.DefaultType, c.tenant(s.Subscriber)
	return c.addQueue(q)
}

func (s *storedBinding) restore(c *Change, id uint64) error {
	spec := BindingSpec{Source: s.Source, Destination: s.Destination, ToExchange: s.ToExchange, Key: s.Key, Arguments: s.Arguments.Table()}
	binding, exists, err := c.restoredVHost(s.VHost).findBinding(spec)
	if err != nil || exists {
		// Left in the log, it would come to life with a later object of that name.
		c.erase(idKey(bindingPrefix, id))
		return err
	}
	binding.id = id
	return c.addBinding(binding, s.ManagedBy)
}
