package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// restoreOrder puts what is needed before what needs it.
var restoreOrder = []struct {
	prefix string
	empty  func() definition
}{
	{vhostPrefix, func() definition { return new(storedVHost) }},
	{userPrefix, func() definition { return new(storedUser) }},
	{exchangePrefix, func() definition { return new(storedExchange) }},
	{queuePrefix, func() definition { return new(storedQueue) }},
	{bindingPrefix, func() definition { return new(storedBinding) }},
}

type rawDefinition struct {
	key   string
	id    uint64
	value []byte
}

// restore builds the topology and the queues from the log.
func (b *Broker) restore() error {
	byPrefix := map[string][]rawDefinition{}
	b.log.Metadata(func(key string, value []byte) {
		prefix, id := key[:strings.IndexByte(key, '/')+1], uint64(0)
		if prefix != vhostPrefix && prefix != userPrefix {
			id, _ = strconv.ParseUint(key[len(prefix):], 10, 64)
			b.lastID = max(b.lastID, id)
		}
		byPrefix[prefix] = append(byPrefix[prefix], rawDefinition{key, id, value})
	})
	streams := map[uint64][]journal.LaneInfo{}
	for _, stream := range b.log.Lanes() {
		id := queue.Owner(stream.ID)
		streams[id], b.lastID = append(streams[id], stream), max(b.lastID, id)
	}
	first := len(byPrefix) == 0
	_, err := b.Change(func(c *Change) error {
		c.Operator, c.restoring, c.streams = true, true, streams
		for _, kind := range restoreOrder {
			slices.SortFunc(byPrefix[kind.prefix], func(a, b rawDefinition) int { return cmp.Compare(a.id, b.id) })
			for _, raw := range byPrefix[kind.prefix] {
				stored := kind.empty()
				if err := json.Unmarshal(raw.value, stored); err != nil {
					return fmt.Errorf("reading the definition %q: %w", raw.key, err)
				}
				if err := stored.restore(c, raw.id); err != nil {
					return fmt.Errorf("restoring the definition %q: %w", raw.key, err)
				}
			}
		}
		c.restoring = false
		return c.seed(first)
	})
	if err != nil {
		return err
	}
	queues := map[uint64]*Queue{}
	for _, q := range b.allQueues() {
		queues[q.id] = q
	}
	if err := b.restoreMessages(queues, streams, byPrefix[queue.HorizonPrefix]); err != nil {
		return err
	}
	return restoreIDs(queues, byPrefix[queue.SeenPrefix], byPrefix[queue.ClaimPrefix])
}

// seed gives a new broker its virtual host and, if no other login is configured, guest.
func (c *Change) seed(first bool) error {
	if _, err := c.ensureVHost(DefaultVHost); err != nil {
		return err
	}
	if config := &c.broker.config; !first || config.OperatorPasswordFile != "" || config.DefaultUserDir != "" {
		return nil
	}
	user := auth.User{Name: guest, Tags: []string{auth.TagAdministrator}}
	user.Permissions = []control.Permission{{VHost: DefaultVHost, Configure: ".*", Write: ".*", Read: ".*"}}
	user.SetPassword(guest)
	_, err := c.PutUser(user)
	return err
}

func (b *Broker) restoreMessages(queues map[uint64]*Queue, streams map[uint64][]journal.LaneInfo, horizons []rawDefinition) error {
	horizonOf := make(map[uint64][]byte, len(horizons))
	for _, raw := range horizons {
		horizonOf[raw.id] = raw.value
	}
	for id, q := range queues {
		q.state.Restore(b.log, streams[id])
		q.state.RestoreHorizons(horizonOf[id])
		q.updateCounts()
		delete(streams, id)
	}
	for id, orphans := range streams {
		// Only a salvage can part messages from their queue. They can still be rescued.
		name := "recovered-" + strconv.FormatUint(id, 10)
		b.logger.Warn("found messages whose queue is not defined", "queue", name)
		if _, err := b.Change(func(c *Change) error {
			c.Operator = true
			q, err := c.createQueue(b.vhosts[DefaultVHost], QueueSpec{Name: name, Durable: true}, id, nil)
			if err == nil {
				q.state.Restore(b.log, orphans)
				q.state.SuspectAll()
				q.updateCounts()
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// restoreIDs gives the queues the message ids that they deduplicate by.
func restoreIDs(queues map[uint64]*Queue, seen, claimed []rawDefinition) error {
	for _, raw := range claimed {
		claim, err := queue.ParseClaim(raw.key, raw.value)
		if err != nil {
			return err
		}
		if q := queues[claim.Queue]; q != nil {
			q.state.Reclaim(claim)
		}
	}
	sightings := make([]queue.Sighting, len(seen))
	for i, raw := range seen {
		var err error
		if sightings[i], err = queue.ParseSighting(raw.key, raw.value); err != nil {
			return err
		}
	}
	slices.SortFunc(sightings, func(a, b queue.Sighting) int { return cmp.Compare(a.Until, b.Until) })
	for _, sighting := range sightings {
		if q := queues[sighting.Queue]; q != nil {
			q.state.Recall(sighting)
		}
	}
	return nil
}

// ensureVHost lets objects be restored even if a salvage lost their virtual host.
func (c *Change) ensureVHost(name string) (*VHost, error) {
	if c.broker.vhosts[name] == nil {
		if _, err := c.PutVHost(name, ""); err != nil {
			return nil, err
		}
	}
	return c.broker.vhosts[name], nil
}

func (s *storedVHost) restore(c *Change, _ uint64) error {
	v, err := c.ensureVHost(s.Name)
	if err == nil {
		v.mark = s.mark
	}
	return err
}

func (s *storedUser) restore(c *Change, _ uint64) error {
	c.broker.objects++
	c.broker.users[s.Name] = &user{s.User, mark{ManagedBy: s.ManagedBy, ReleasedBy: s.ReleasedBy}}
	return nil
}

func (s *storedExchange) restore(c *Change, id uint64) error {
	v, err := c.ensureVHost(s.VHost)
	if err != nil {
		return err
	}
	x, err := c.createExchange(v, ExchangeSpec{s.Name, s.Type, true, s.AutoDelete, s.Internal, s.Arguments.Table(), s.policy()}, id, "")
	if err == nil {
		x.mark = s.mark
	}
	return err
}

func (s *storedQueue) restore(c *Change, id uint64) error {
	v, err := c.ensureVHost(s.VHost)
	if err != nil {
		return err
	}
	q, err := c.createQueue(v, QueueSpec{s.Name, true, false, s.AutoDelete, s.Arguments.Table(), s.policy()}, id, nil)
	if err == nil {
		q.mark = s.mark
	}
	return err
}

func (s *storedBinding) restore(c *Change, id uint64) error {
	v, err := c.ensureVHost(s.VHost)
	if err != nil {
		return err
	}
	err = c.bind(v, BindingSpec{s.Source, s.Destination, s.ToExchange, s.Key, s.Arguments.Table()}, s.ManagedBy, id)
	if errors.Is(err, errMissing) {
		c.broker.logger.Warn("dropped a binding whose end is not defined", "vhost", s.VHost, "error", err)
		c.undefine(idKey(bindingPrefix, id))
		return nil
	}
	return err
}
