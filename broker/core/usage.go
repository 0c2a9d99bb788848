package core

import (
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// meter charges what the log and the scratch files hold of each queue to its account.
type meter struct {
	log, scratch journal.Meter
	// buffered is how much of scratch is in memory, and unwritten who pays for that.
	buffered  func() int64
	unwritten budget.Apportioned

	// mu guards queues, and the stored field of each.
	mu     sync.Mutex
	queues map[uint64]*Queue
}

// stored is what one queue has on disk.
type stored struct {
	account *budget.Account
	lanes   []storedLane
}

type storedLane struct {
	journal.LaneUsage
	home queue.Home
}

// measure brings the accounts up to date.
func (m *meter) measure() {
	m.log.Changes(func(usage journal.LaneUsage) { m.record(storedLane{usage, queue.InLog}) })
	m.scratch.Changes(func(usage journal.LaneUsage) { m.record(storedLane{usage, queue.InScratch}) })
	m.unwritten.Charge(budget.Cache, m.buffered())
}

func (m *meter) record(lane storedLane) {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.queues[queue.Owner(lane.ID)]
	if q == nil {
		return
	}
	s := &q.stored
	at := 0
	for at < len(s.lanes) && (s.lanes[at].ID != lane.ID || s.lanes[at].home != lane.home) {
		at++
	}
	if at == len(s.lanes) {
		s.lanes = append(s.lanes, storedLane{})
	}
	s.account.Store(q.id, s.lanes[at].size(), lane.size())
	if lane.home == queue.InScratch {
		m.unwritten.Blame(s.account, lane.Bytes-s.lanes[at].Bytes)
	}
	s.lanes[at] = lane
	if lane.size() == (budget.Size{}) {
		s.lanes = slices.Delete(s.lanes, at, at+1)
	}
	if len(s.lanes) < cap(s.lanes)/4 {
		s.lanes = slices.Clone(s.lanes)
	}
}

func (l storedLane) size() budget.Size { return budget.Size{Shared: l.Bytes, Whole: l.Unshared} }

// assign charges a queue's lanes to an account from now on. Nil is for a queue that has ended.
func (m *meter) assign(q *Queue, account *budget.Account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, lane := range q.stored.lanes {
		q.stored.account.Store(q.id, lane.size(), budget.Size{})
		if account != nil {
			account.Store(q.id, budget.Size{}, lane.size())
		}
	}
	if account == nil {
		q.stored = stored{}
		delete(m.queues, q.id)
		return
	}
	q.stored.account, m.queues[q.id] = account, q
}

// startMetering must come before the locked queue stores anything.
func (q *Queue) startMetering() {
	if !q.metered && !q.ended {
		q.metered = true
		q.vhost.broker.meter.assign(q, q.account)
	}
}

// charge brings the locked queue's account up to date with its memory and its ids.
func (q *Queue) charge(footprint queue.Footprint, idBytes int64) {
	if change := footprint.Cache - q.charged.Cache; change != 0 {
		q.account.Charge(budget.Cache, change)
	}
	if change := footprint.State - q.charged.State; change != 0 {
		q.account.Charge(budget.State, change)
	}
	if change := footprint.Unstored + idBytes - q.charged.Unstored - q.chargedIDs; change != 0 {
		q.account.AddStorage(change)
	}
	q.charged, q.chargedIDs = footprint, idBytes
}

// setAccount has another account pay for the queue, and for all that it holds.
func (q *Queue) setAccount(account *budget.Account) {
	q.mu.Lock()
	defer q.mu.Unlock()
	footprint, idBytes := q.charged, q.chargedIDs
	q.charge(queue.Footprint{}, 0)
	q.account = account
	q.charge(footprint, idBytes)
	if q.metered && !q.ended {
		q.vhost.broker.meter.assign(q, account)
	}
}
