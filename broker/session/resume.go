package session

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

const (
	// Grace is the longest that a new leader waits for a member that it can hear to bring back its sessions.
	Grace = 2 * time.Second
	// silentGrace is how long it waits for a follower that it does not hear, which may have joined a moment ago.
	silentGrace = 500 * time.Millisecond
	// Waits for a member are counted in steps, so that a stall of this process is not held against it.
	waitStep = 10 * time.Millisecond
)

// expects reports whether a member that has been awaited for that long is alive, and still has time.
func (h *Host) expects(member uint64, waited time.Duration) bool {
	return waited < Grace+h.config.Leeway && h.config.Reachable(member)
}

// Start waits for the members that have a lease, takes back their sessions, and starts the
// broker if that opened paused. It returns early if stop is closed, and the host should then be closed.
func (h *Host) Start(stop <-chan struct{}) (started bool) {
	records := h.broker.SessionRecords()
	leases := map[uint64]storedLease{}
	for key, value := range records {
		member, isLease := strings.CutPrefix(key, core.LeasePrefix)
		var lease storedLease
		if id, err := strconv.ParseUint(member, 10, 64); isLease && err == nil && json.Unmarshal(value, &lease) == nil {
			leases[id] = lease
		}
	}
	var waited time.Duration
	expected := func(member uint64) bool {
		return waited < silentGrace && !leases[member].Leader || h.expects(member, waited)
	}
	for slices.ContainsFunc(h.unreported(leases), expected) {
		select {
		case <-stop:
			return false
		case <-h.reported:
		case <-time.After(waitStep): // A member may have fallen silent.
			waited += waitStep
		}
	}
	if records != nil {
		sessions, continues := h.keep(leases)
		h.dropRecords(records, sessions)
		h.takeBack(sessions, records)
		h.broker.Start(continues)
		for _, s := range sessions {
			s.RightsChanged()
			s.events.send(false)
		}
	}
	close(h.started)
	return true
}

// unreported lists the members with a lease that have not reported.
func (h *Host) unreported(leases map[uint64]storedLease) []uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(leases)), func(member uint64) bool {
		a := h.attachments[member]
		return a != nil && a.offered != nil
	})
}

// keep returns the open sessions of the members that have shown their lease, and whether there is such a member.
func (h *Host) keep(leases map[uint64]storedLease) (sessions []*hosted, continues bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	marks := watermarks{}
	for _, a := range h.attachments {
		if a.offered != nil {
			marks.merge(a.offered.watermarks)
		}
	}
	for member, a := range h.attachments {
		a.kept = a.offered != nil && a.offered.lease != 0 && a.offered.lease == leases[member].ID
		continues = continues || a.kept
		for _, s := range a.sessions {
			if a.kept && s.offer.vhost != "" {
				s.lostUpTo = marks[s.id]
				sessions = append(sessions, s)
			}
		}
	}
	return sessions, continues
}

// dropRecords removes the leases and the progress of those who have not come back.
func (h *Host) dropRecords(records map[string][]byte, sessions []*hosted) {
	unclaimed := maps.Clone(records)
	for _, s := range sessions {
		delete(unclaimed, progressKey(s.id))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for member, a := range h.attachments {
		if a.kept {
			delete(unclaimed, leaseKey(member))
		}
	}
	batch := h.log.Begin()
	for key := range unclaimed {
		batch.Unset(key)
	}
	h.log.End()
}

// returning is a consumer that is coming back.
type returning struct {
	channel  *hostedChannel
	consumer *Consumer
	held     int
	halted   bool
}

func (h *Host) takeBack(sessions []*hosted, records map[string][]byte) {
	var (
		open      []*hosted
		consumers []returning
	)
	for _, s := range sessions {
		s.applying.Lock()
		defer s.applying.Unlock()
		if s.reopen(records[progressKey(s.id)]) {
			open = append(open, s)
			consumers = s.reopenChannels(consumers)
		}
	}
	// In that order, the single active consumer of a queue is the one that it was.
	slices.SortFunc(consumers, func(a, b returning) int { return cmp.Compare(a.consumer.place.rank, b.consumer.place.rank) })
	for _, r := range consumers {
		h.lastRank.Store(r.consumer.place.rank)
		r.channel.reconsume(r)
	}
	// A message that one client has given back may have gone to another since, whose claim then comes first.
	for _, settled := range [...]bool{false, true} {
		for _, s := range open {
			s.claim(settled)
		}
	}
	h.broker.Reclaim()
	for _, s := range open {
		s.inherit()
	}
}

// reopen connects the session again, or else has it closed.
func (s *hosted) reopen(record []byte) bool {
	s.progress.restore(record)
	s.login = s.host.broker.Relogin(s.user, s.configured)
	session, err := s.host.broker.Reconnect(s.login, s.offer.vhost, s, s.id)
	if err != nil {
		s.failed = true
		s.Evicted(Forced(err.Error()))
		return false
	}
	if s.remote() {
		session.Account().Charge(budget.Connections, remoteMemory)
	}
	s.enter(session, true)
	return true
}

func (s *hosted) reopenChannels(consumers []returning) []returning {
	for _, offered := range s.offer.channels {
		s.core.ReopenChannel()
		ch := s.addChannel(offered.id, offered.number)
		ch.failed, ch.inherited, ch.lastTag = offered.failed, offered.lastTag, offered.lastTag
		ch.sharedPrefetch.Store(int64(offered.sharedPrefetch))
		held := map[*Consumer]int{}
		for i := range offered.claims {
			c := &offered.claims[i]
			c.consumer.outlet = nil
			if s.owes(c) {
				held[c.consumer]++
			}
		}
		for _, c := range offered.consumers {
			consumers = append(consumers, returning{ch, c, held[c], offered.closing})
		}
	}
	return consumers
}

// owes reports whether a claim has yet to be settled, as far as the log knows.
func (s *hosted) owes(c *claim) bool { return c.settledBy == 0 || c.settledBy > s.progress.inherited }

func (ch *hostedChannel) reconsume(r returning) {
	s, c := ch.session, r.consumer
	spec := c.Spec
	spec.Position = c.place.position
	o := ch.newOutlet(c)
	o.resumed = true
	o.halted.Store(r.halted)
	if s.core.Reconsume(c.place.queue, spec, o, r.held) == nil {
		c.outlet = nil
		s.emit(event{notice: &notice{kind: cancelled, channel: ch.id, id: uint64(c.id)}})
	}
}

// claim asks for the deliveries that the client holds, or those that it has settled.
func (s *hosted) claim(settled bool) {
	sameLineage := s.attachment.offered.lineage == s.host.broker.Lineage()
	for _, offered := range s.offer.channels {
		for i := range offered.claims {
			c := &offered.claims[i]
			if !s.owes(c) || settled != (c.settledBy != 0) || c.Entry.Seq == 0 || c.Entry.Home() != queue.InLog && !sameLineage {
				continue
			}
			if c.consumer.outlet == nil {
				holder := s.core.Holder(c.consumer.place.queue)
				if holder == nil {
					continue
				}
				c.consumer.outlet = &outlet{core: holder}
			}
			c.consumer.outlet.core.Claim(&c.Claim)
		}
	}
}

// inherit lists the claims as the channels' deliveries. One that was not granted still counts against the prefetch.
func (s *hosted) inherit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, offered := range s.offer.channels {
		ch := s.channels[offered.id]
		for i := range offered.claims {
			c := &offered.claims[i]
			if !s.owes(c) {
				continue
			}
			d := delivery{consumer: c.consumer, tag: c.tag}
			if c.Granted {
				d.entry = c.Entry
			}
			ch.held.add(&d)
			if !c.consumer.IsGetter() {
				ch.inFlight.Add(1)
			}
		}
		s.memory.chargeDeliveries(&ch.held, &ch.heldMemory)
	}
	s.offer = nil
}
