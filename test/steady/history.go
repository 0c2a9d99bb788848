package steady

import (
	"fmt"
	"strings"
)

// Excuse is something that a fault allows.
type Excuse uint8

// The excuses.
const (
	// LeaderLost allows transient messages to go, and any message to be marked.
	LeaderLost Excuse = 1 << iota
	// MemberStops allows the connection to be closed with code 320.
	MemberStops
	// MemberLost allows it to end in any way.
	MemberLost
)

// Outcome sums up a client's run.
type Outcome struct {
	Confirmed int
	// Lost counts the confirmed messages that never came, excused or not.
	Lost int
	// Repeated counts those that came again after they were acknowledged, excused or not.
	Repeated int
	// Violations each start with their kind.
	Violations []string
}

type message struct {
	stream string
	n      int
}

// history is all that one client has reported.
type history struct {
	excuses Excuse
	// These count by stream. Next is the number after the highest that has come.
	sent, confirmed, next map[string]int
	arrived               map[message]bool
	// unacked are the last deliveries of each stream.
	unacked    map[string][]int
	repeated   int
	closed     string
	violations []string
}

func newHistory() history {
	return history{sent: map[string]int{}, confirmed: map[string]int{}, next: map[string]int{}, arrived: map[message]bool{}, unacked: map[string][]int{}}
}

func (h *history) violate(kind, stream string, n int) {
	h.violations = append(h.violations, fmt.Sprintf("%s: message %d of stream %s", kind, n, stream))
}

// fragile reports whether a fault may have cost the stream messages.
func (h *history) fragile(stream string) bool {
	return h.excuses&LeaderLost != 0 && !streams[stream].persistent
}

func (h *history) read(line string) {
	var (
		event, stream string
		n             int
		redelivered   bool
	)
	_, _ = fmt.Sscan(line, &event, &stream, &n, &redelivered) // Most lines are shorter.
	switch event {
	case "sent":
		h.sent[stream] = n + 1
	case "confirmed":
		if n != h.confirmed[stream] {
			h.violate("confirmed twice or out of turn", stream, n)
		}
		h.confirmed[stream] = n + 1
	case "got":
		h.get(stream, n, redelivered)
	case "closed":
		h.close(strings.TrimPrefix(line, "closed "))
	default:
		h.violations = append(h.violations, "unexpected: "+line)
	}
}

func (h *history) get(stream string, n int, redelivered bool) {
	again := h.arrived[message{stream, n}]
	switch {
	case n >= h.sent[stream]:
		h.violate("invented", stream, n)
	case again:
		h.violate("given twice", stream, n)
	case n < h.next[stream]:
		h.violate("out of order", stream, n)
	case n > h.next[stream] && !h.fragile(stream):
		h.violate("skipped", stream, h.next[stream])
	case redelivered && h.excuses&LeaderLost == 0:
		h.violate("marked for no reason", stream, n)
	}
	if again {
		h.repeated++
	}
	h.arrived[message{stream, n}], h.next[stream] = true, max(h.next[stream], n+1)
	unacked := append(h.unacked[stream], n)
	h.unacked[stream] = unacked[max(len(unacked)-held, 0):]
}

func (h *history) close(reason string) {
	if h.closed != "" {
		return
	}
	h.closed = reason
	if h.excuses&MemberLost == 0 && (h.excuses&MemberStops == 0 || !strings.Contains(reason, "320")) {
		h.violations = append(h.violations, "cut off: "+reason)
	}
}

// find notes a message that was in its queue after the client had gone.
func (h *history) find(stream string, n int, redelivered bool) {
	again, unacked := h.arrived[message{stream, n}], h.unacked[stream]
	switch {
	case n >= h.sent[stream]:
		h.violate("invented", stream, n)
	case again && !redelivered:
		h.violate("unmarked repeat", stream, n)
	}
	if again && len(unacked) > 0 && n < unacked[0] {
		h.repeated++
	}
	h.arrived[message{stream, n}] = true
}

func (h *history) outcome() Outcome {
	o := Outcome{Repeated: h.repeated}
	for stream, count := range h.confirmed {
		o.Confirmed += count
		for n := range count {
			if h.arrived[message{stream, n}] {
				continue
			}
			o.Lost++
			if !h.fragile(stream) {
				h.violate("lost", stream, n)
			}
		}
	}
	o.Violations = h.violations
	return o
}
