package manage

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

const (
	// A search uses a core and the disk for as long as it runs, so few steps run at once, and one for each user.
	maxSearches, maxUserSearches = 2, 1
	// A step ends after this time, or this many messages. Then another search has its turn.
	searchTime  = 100 * time.Millisecond
	searchCount = 100_000
	// maxOrigins ends a step that has counted the dead letters of so many queues and reasons.
	maxOrigins = 1000
	// maxFilterHeaders bounds the work for each message.
	maxFilterHeaders = 16
)

var deathReasons = []string{"rejected", "expired", "maxlen", "delivery_limit"}

// Find takes one step of a search.
func (c *Caller) Find(request control.FindRequest) (control.Found, error) {
	cursor, err := core.ParseCursor(request.Cursor)
	switch {
	case err != nil:
		return control.Found{}, err
	case request.Count < 0 || request.Skip < 0 || request.MaxBodyBytes < 0:
		return control.Found{}, invalid("count, skip and maxBodyBytes cannot be negative")
	case len(request.Headers) > maxFilterHeaders:
		return control.Found{}, invalid("a search can name at most %d headers", maxFilterHeaders)
	case request.Reason != "" && !slices.Contains(deathReasons, request.Reason):
		return control.Found{}, invalid("the reason must be one of %s, not %q", strings.Join(deathReasons, ", "), request.Reason)
	}
	step := search{request: request, text: []byte(request.Text), found: control.Found{Messages: []control.Message{}}}
	err = c.inSession(request.VHost, func(s *core.Session) error {
		release, err := c.searches.Acquire(context.Background(), c.Name())
		if err != nil {
			return err
		}
		defer release()
		return step.run(s, cursor)
	})
	counts := c.counts(request.VHost, request.Queue)
	step.found.Ready, step.found.Unacked, step.found.Delayed = counts.Ready, counts.Unacked, counts.Delayed
	step.found.Waiting = counts.Waiting
	return step.found, err
}

// search is one step of a search.
type search struct {
	request control.FindRequest
	text    []byte
	found   control.Found
	// size is that of the messages that it returns.
	size int
}

func (s *search) run(session *core.Session, cursor core.Cursor) error {
	for start := time.Now(); ; {
		more, err := session.Browse(s.request.Queue, &cursor, s.visit)
		if err != nil || !more {
			return err
		}
		if s.full() || time.Since(start) > searchTime {
			s.found.Cursor = cursor.String()
			return nil
		}
	}
}

func (s *search) full() bool {
	f := &s.found
	return len(f.Messages) > 0 && (len(f.Messages) >= min(s.request.Count, control.MaxRefs) || s.size >= maxGetBytes) ||
		f.Scanned >= searchCount || len(f.Deaths) >= maxOrigins
}

func (s *search) visit(p core.Peeked) bool {
	s.found.Scanned++
	if s.matches(p.Message) {
		s.found.Matched++
		s.countDeath(p.Message)
		if s.request.Count > 0 && s.found.Matched > s.request.Skip {
			shown := copyOfPeeked(p, s.request.MaxBodyBytes)
			s.found.Messages = append(s.found.Messages, shown)
			s.size += len(shown.Body) + len(p.Message.Properties())
		}
	}
	return !s.full()
}

func (s *search) matches(m *message.Message) bool {
	f, properties := &s.request.Filter, m.Properties()
	if f.ID != "" && string(properties.Get(wire.MessageID)) != f.ID && string(properties.Get(wire.CorrelationID)) != f.ID {
		return false
	}
	if f.RoutingKey != "" && string(m.Address().RoutingKey()) != f.RoutingKey {
		return false
	}
	for name, want := range f.Headers {
		value, has := properties.Headers().Get(name)
		if !has || !readsAs(value, want) {
			return false
		}
	}
	if f.DiedIn != "" || f.Reason != "" {
		queue, reason, _ := core.DiedIn(m)
		if f.DiedIn != "" && string(queue) != f.DiedIn || f.Reason != "" && string(reason) != f.Reason {
			return false
		}
	}
	return bytes.Contains(m.Body(), s.text)
}

// readsAs reports whether a person would write a header's value, or an item of it, as that text.
func readsAs(value wire.Value, text string) bool {
	if value.Kind == wire.KindArray {
		for item := range value.Items() {
			if readsAs(item, text) {
				return true
			}
		}
		return false
	}
	if value.IsText() {
		return string(value.Data) == text
	}
	if n, whole := value.Int(); whole {
		var digits [20]byte
		return string(strconv.AppendInt(digits[:0], n, 10)) == text
	}
	return value.Literal() == text
}

func (s *search) countDeath(m *message.Message) {
	queue, reason, died := core.DiedIn(m)
	if !died {
		return
	}
	// The conversions in a comparison allocate nothing.
	at, known := slices.BinarySearchFunc(s.found.Deaths, 0, func(d control.Deaths, _ int) int {
		return cmp.Or(cmp.Compare(d.Queue, string(queue)), cmp.Compare(d.Reason, string(reason)))
	})
	if !known {
		s.found.Deaths = slices.Insert(s.found.Deaths, at, control.Deaths{Queue: string(queue), Reason: string(reason)})
	}
	s.found.Deaths[at].Count++
}

// copyOfPeeked describes a message that is in a queue.
func copyOfPeeked(p core.Peeked, maxBodyBytes int) control.Message {
	shown := copyOf(p.Message, p.Message.Properties(), p.Redelivered, maxBodyBytes)
	shown.Ref = p.Ref.String()
	return shown
}

// Read copies one ready message.
func (c *Caller) Read(request control.ReadRequest) (result control.Message, err error) {
	err = c.inSession(request.VHost, func(s *core.Session) error {
		return s.ReadChosen(request.Queue, request.Ref, func(p core.Peeked) { result = copyOfPeeked(p, 0) })
	})
	return result, err
}

// Remove deletes some ready messages, or none.
func (c *Caller) Remove(request control.RemoveRequest) (control.Removed, error) {
	err := c.inSession(request.VHost, func(s *core.Session) error { return s.RemoveChosen(request.Queue, request.Refs) })
	return control.Removed{Removed: len(request.Refs)}, err
}

func (c *Caller) moveChosen(request control.MoveRequest) (control.Moved, error) {
	if request.Waiting || request.Count != 0 {
		return control.Moved{}, invalid("a move takes either refs, or a count")
	}
	err := c.inSession(request.VHost, func(s *core.Session) error { return s.MoveChosen(request.Queue, request.To, request.Refs) })
	return control.Moved{Moved: int64(len(request.Refs)), Remaining: c.counts(request.VHost, request.Queue).Ready}, err
}
