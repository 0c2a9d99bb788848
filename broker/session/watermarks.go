package session

import (
	"maps"
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/queue"
)

// The log does not say which transient publishes a lost leader had, so the members do. Before a leader gives a member a
// transient message, it tells that member how far it has got with each session's publishes. The next leader hears that from
// all of them. Up to there, the transient copies went with the lost leader, and are not stored again. Beyond, no member that
// is left has seen one.

// watermarks has, by session, the number of the last publish or commit that a leader applied. On a stream, 0 removes a session.
type watermarks map[uint64]uint64

func (w watermarks) merge(other watermarks) {
	for session, number := range other {
		w[session] = max(w[session], number)
	}
}

// untold is the watermarks that a member has yet to be told.
type untold struct {
	mu    sync.Mutex
	marks watermarks
}

// raiseWatermark comes before the session's messages reach their queues.
func (s *hosted) raiseWatermark() {
	if s.lasting {
		s.watermark.Store(s.progress.number)
		s.host.spreadWatermark(s.id, s.progress.number)
	}
}

func (h *Host) spreadWatermark(session, number uint64) {
	for _, stream := range *h.streams.Load() {
		stream.untold.mu.Lock()
		stream.untold.marks[session] = number
		stream.untold.mu.Unlock()
	}
}

// tellWatermarks adds a frame, unless there is nothing new. A flush must follow.
func (s *serving) tellWatermarks() {
	s.untold.mu.Lock()
	defer s.untold.mu.Unlock()
	if len(s.untold.marks) > 0 {
		s.begin(watermarksFrame, 0).watermarks(&s.untold.marks)
		s.end()
		clear(s.untold.marks)
	}
}

func (d *Deliveries) hasTransient() bool {
	return slices.ContainsFunc(d.Items, func(item Item) bool { return item.Entry.Home() != queue.InLog })
}

// watermarksOf is what the leader's own member learns, when it ceases to lead.
func watermarksOf(sessions []*hosted) watermarks {
	marks := watermarks{}
	for _, s := range sessions {
		if number := s.watermark.Load(); number != 0 {
			marks[s.id] = number
		}
	}
	return marks
}

// heardWatermarks is what a member keeps of its last two leaders, since the last may have been lost before it had the publishes again.
type heardWatermarks struct{ last, earlier watermarks }

func (h *heardWatermarks) add(marks watermarks) { h.last, h.earlier = marks, h.last }

func (h *heardWatermarks) all() watermarks {
	all := watermarks{}
	maps.Copy(all, h.earlier)
	all.merge(h.last)
	return all
}
