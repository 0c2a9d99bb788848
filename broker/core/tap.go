package core

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// A tap keeps copies of the messages that pass an exchange until somebody reads them. It is no
// binding and no queue, so it changes no route and no return, and nothing of it is logged.

const (
	// tapBytes is what each tap is charged, and what its copies may take.
	tapBytes = 1 << 20
	// These bound the taps of a virtual host, and those that one user has in it.
	maxTaps, maxUserTaps = 16, 4
	// maxTappedQueues is how many of a message's queues a copy names.
	maxTappedQueues = 16
)

// taps are those of one virtual host, by id. Its lock also guards the writing of each Exchange.taps.
type taps struct {
	mu   sync.Mutex
	open map[string]*tap
}

type tap struct {
	// name is that of its exchange.
	id, user, name string
	exchange       *Exchange
	maxBody        int
	timer          *time.Timer

	// mu is taken with queues locked.
	mu sync.Mutex
	// keys is nil if every key is wanted.
	keys routing.Router[*tap]
	// These are reusable memory for matching.
	keyed   routing.Message
	scratch routing.Scratch
	matches []*tap
	copies  []Copy
	// room is how many more bytes the copies may take.
	room, dropped int64
}

func (t *tap) String() string { return t.id }

// Copy is a message that a tap has seen. Its body may have been cut, and Size is that of the whole.
type Copy struct {
	Message *message.Message
	Size    int
	From    control.Sender
	// Queues are the first few of the Routed that it went to.
	Queues []string
	Routed int
}

// OpenTap starts a tap, and returns its id.
func (s *Session) OpenTap(request control.TapRequest) (id string, err error) {
	x, err := s.readableExchange(request.Exchange)
	if err != nil {
		return "", err
	}
	t := &tap{id: rand.Text(), user: s.login.Name, name: request.Exchange, exchange: x, maxBody: control.MaxTappedBody, room: tapBytes}
	if request.MaxBodyBytes > 0 {
		t.maxBody = min(t.maxBody, request.MaxBodyBytes)
	}
	if request.RoutingKey != "" {
		if err := t.filter(request.RoutingKey); err != nil {
			return "", err
		}
	}
	return t.id, s.vhost.addTap(t)
}

func (t *tap) filter(pattern string) (err error) {
	if err := checkName("routing key", pattern); err != nil {
		return err
	}
	t.keys, err = routing.New[*tap](routing.Topic, nil)
	if err != nil {
		return err
	}
	return t.keys.Bind(pattern, nil, t)
}

func (v *VHost) addTap(t *tap) error {
	v.taps.mu.Lock()
	defer v.taps.mu.Unlock()
	own := 0
	for _, other := range v.taps.open {
		if other.user == t.user {
			own++
		}
	}
	switch {
	case own >= maxUserTaps:
		return wire.Errorf(wire.ResourceError, "user '%s' already has %d taps in %s", t.user, own, v)
	case len(v.taps.open) >= maxTaps:
		return wire.Errorf(wire.ResourceError, "%s already has %d taps", v, maxTaps)
	case !takeSpare(v.account, tapBytes):
		return wire.Errorf(wire.ResourceError, "%s has no memory to spare for a tap", v)
	case v.taps.open == nil:
		v.taps.open = map[string]*tap{}
	}
	v.taps.open[t.id] = t
	v.listTaps(t.exchange)
	t.timer = time.AfterFunc(control.TapPatience, func() { v.closeTap(t) })
	return nil
}

// listTaps gives an exchange a new list of its taps, which publishers read with no lock.
func (v *VHost) listTaps(x *Exchange) {
	var list []*tap
	for _, t := range v.taps.open {
		if t.exchange == x {
			list = append(list, t)
		}
	}
	if list == nil {
		x.taps.Store(nil)
	} else {
		x.taps.Store(&list)
	}
}

func (v *VHost) closeTap(t *tap) {
	v.taps.mu.Lock()
	defer v.taps.mu.Unlock()
	if v.taps.open[t.id] != t {
		return
	}
	delete(v.taps.open, t.id)
	v.listTaps(t.exchange)
	t.timer.Stop()
	t.take(0)
	v.account.Charge(budget.State, -tapBytes)
}

func (s *Session) findTap(id string) (*tap, error) {
	all := &s.vhost.taps
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.open[id]
	if t == nil || t.user != s.login.Name {
		return nil, wire.Errorf(wire.NotFound, "the tap has ended: it was closed, it was not read for %v, or the leader has changed", control.TapPatience)
	}
	t.timer.Reset(control.TapPatience)
	return t, nil
}

// CloseTap ends a tap, if it is still open.
func (s *Session) CloseTap(id string) {
	if t, err := s.findTap(id); err == nil {
		s.vhost.closeTap(t)
	}
}

// ReadTap takes a tap's copies, as far as the session may read them now, and the number that were dropped.
// Releasing the messages is optional.
func (s *Session) ReadTap(id string) (copies []Copy, dropped int64, err error) {
	t, err := s.findTap(id)
	if err != nil {
		return nil, 0, err
	}
	x, err := s.readableExchange(t.name)
	if err == nil && x != t.exchange {
		err = wire.Errorf(wire.NotFound, "the tap has ended: %s was deleted", describe(exchangeKind, t.name, s.vhost))
	}
	if err != nil {
		s.vhost.closeTap(t)
		return nil, 0, err
	}
	copies, dropped = t.take(tapBytes)
	return slices.DeleteFunc(copies, func(c Copy) bool { return !s.mayReadKey(x, c.Message.Address().RoutingKey()) }), dropped, nil
}

// take empties the tap, and leaves it that much room.
func (t *tap) take(room int64) (copies []Copy, dropped int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	copies, dropped = t.copies, t.dropped
	t.copies, t.dropped, t.room = nil, 0, room
	return copies, dropped
}

// offer keeps a copy of a message, if it is wanted and there is room.
func (t *tap) offer(m *message.Message, from sender, queues []*Queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys != nil && !t.wants(m.Address().RoutingKey()) {
		return
	}
	body := m.Body()[:min(len(m.Body()), t.maxBody)]
	// This is for the Copy and the names of its queues. A buffer may be a quarter larger than its contents.
	const overhead = 512
	size := int64(len(m.Payload())-len(m.Body())+len(body))*5/4 + overhead
	if size > t.room {
		t.dropped++
		return
	}
	t.room -= size
	kept := Copy{Message: message.Of(m.Envelope(), body), Size: len(m.Body()), From: from.shown(), Routed: len(queues)}
	kept.Message.SetTime(m.Time())
	kept.Queues = namesOf(queues[:min(len(queues), maxTappedQueues)])
	t.copies = append(t.copies, kept)
}

func (t *tap) wants(key []byte) bool {
	t.keyed.Keys = append(t.keyed.Keys[:0], key)
	t.matches = t.keys.Match(&t.keyed, &t.scratch, t.matches[:0])
	return len(t.matches) > 0
}

func namesOf(queues []*Queue) []string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.name
	}
	return names
}

// watchers are those who are to see one message of a batch.
type watchers struct {
	taps     []*tap
	firehose *firehose
	from     sender
}

// noteTaps adds the taps of an exchange that the message has reached. It may reach one twice.
func (r *router) noteTaps(taps []*tap) {
	for _, t := range taps {
		if !slices.Contains(r.taps, t) {
			r.taps = append(r.taps, t)
		}
	}
}

// watch has the batch's last message shown, when it is committed, to the taps on its route and to a firehose, which may be nil.
func (b *Batch) watch(from sender, f *firehose) {
	if len(b.router.taps) == 0 && f == nil {
		return
	}
	// A run of messages mostly has the same watchers.
	last := len(b.watchers) - 1
	if last < 0 || b.watchers[last].from != from || b.watchers[last].firehose != f || !slices.Equal(b.watchers[last].taps, b.router.taps) {
		b.watchers = append(b.watchers, watchers{slices.Clone(b.router.taps), f, from})
	}
	b.publications[len(b.publications)-1].watchers = int32(len(b.watchers))
}

// show gives a message to its watchers. Its queues are locked.
func (w *watchers) show(m *message.Message, queues []*Queue) {
	for _, t := range w.taps {
		t.offer(m, w.from, queues)
	}
	if w.firehose != nil {
		w.firehose.add(event{message: m, by: w.from, routed: namesOf(queues)})
	}
}
