package shovel

import (
	"errors"
	"slices"
	"time"
)

// State is what a shovel is doing.
type State string

// The states.
const (
	Starting State = "Starting"
	Running  State = "Running"
	// Waiting says that a broker refuses something: a message, a login or a queue.
	Waiting State = "Waiting"
	// Reconnecting says that a broker cannot be reached.
	Reconnecting State = "Reconnecting"
	// Done says that the source was empty, and the route ends there.
	Done State = "Done"
)

// States lists them all.
var States = []State{Starting, Running, Waiting, Reconnecting, Done}

// Status is a shovel at one moment.
type Status struct {
	Queue string `json:"queue"`
	State State  `json:"state"`
	// Reason says why it is Waiting or Reconnecting. It holds no password.
	Reason string `json:"reason,omitempty"`
	// Missing says that it is Waiting because the source has no such queue.
	Missing bool `json:"missing,omitempty"`
	// Moved counts the messages that the destination has confirmed, repeats included.
	Moved int64 `json:"moved"`
	// Left is how many the source last had ready, with those that the shovel holds.
	Left int64 `json:"left"`
	// Counted says that the source has told it.
	Counted bool `json:"counted"`
	// Rate is messages a second, over the last few seconds.
	Rate float64 `json:"rate"`
}

// Status is safe to call at any time.
func (s *Shovel) Status() Status {
	s.mu.Lock()
	status := s.status
	status.Rate = s.meter.rate(time.Now())
	s.mu.Unlock()
	if reason := s.blocked.Load(); reason != nil && status.State == Running {
		status.State, status.Reason = Waiting, "the destination blocks publishers: "+*reason
	}
	return status
}

func (s *Shovel) setState(state State, cause error) {
	var reason string
	if cause != nil {
		reason = cause.Error()
	}
	refused, _ := errors.AsType[*refusal](cause)
	s.mu.Lock()
	changed := s.status.State != state || s.status.Reason != reason
	s.status.State, s.status.Reason, s.status.Missing = state, reason, refused != nil && refused.missing
	s.mu.Unlock()
	if changed {
		s.options.Logger.Info("state changed", "state", state, "reason", reason)
	}
}

func (s *Shovel) setLeft(left int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Left, s.status.Counted = left, true
}

func (s *Shovel) count(moved int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Moved += int64(moved)
	s.status.Left = max(s.status.Left-int64(moved), 0)
	s.meter.add(time.Now(), int64(moved))
}

// meter counts by the second, for the last few.
type meter [6]struct{ second, count int64 }

func (m *meter) add(now time.Time, count int64) {
	slot := &m[now.Unix()%int64(len(m))]
	if slot.second != now.Unix() {
		slot.second, slot.count = now.Unix(), 0
	}
	slot.count += count
}

// rate leaves out the second that has not ended.
func (m *meter) rate(now time.Time) float64 {
	var sum int64
	for _, slot := range m {
		if age := now.Unix() - slot.second; age > 0 && age < int64(len(m)) {
			sum += slot.count
		}
	}
	return float64(sum) / float64(len(m)-1)
}

// Sum adds up several shovels. The state, queue and reason are those of the one that most needs attention.
func Sum(statuses []Status) Status {
	order := []State{Done, Running, Starting, Reconnecting, Waiting}
	all := Status{State: Starting, Counted: true}
	for i, s := range statuses {
		if i == 0 || slices.Index(order, s.State) > slices.Index(order, all.State) {
			all.State, all.Queue, all.Reason = s.State, s.Queue, s.Reason
		}
		all.Moved, all.Left, all.Rate = all.Moved+s.Moved, all.Left+s.Left, all.Rate+s.Rate
		all.Counted = all.Counted && s.Counted
	}
	return all
}
