package stream

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// MaxPositions bounds the names that one stream remembers.
const MaxPositions = 1000

// What a position takes besides its name, with its key in the store, and what each delivery adds.
const (
	positionSize = 512
	deliverySize = 16
)

// position is how far the readers of one name have acknowledged. They take turns, in the order that they came.
type position struct {
	name, key string
	mark
	// stored is the mark that was last logged.
	stored mark
	// readers are the running ones, of which the first is sent messages.
	readers []*Reader
	// owner is the last to have had its turn. Its acknowledgements count even after it is cancelled.
	owner *Reader
	// unsettled[settled:] are the numbers of the owner's deliveries, in order.
	unsettled []uint64
	settled   int
	moved     bool
}

// mark is the part of a position that is stored.
type mark struct {
	// seq is the first message that has not been dealt with.
	seq uint64
	// returned is the first that the owner gave back with requeue, or 0. The position does not pass it.
	returned uint64
}

func (s *Stream) addPosition(name string) *position {
	if s.positions == nil {
		s.positions = map[string]*position{}
	}
	p := &position{name: name, key: s.key + "/" + name}
	s.positions[name] = p
	s.positionMemory += p.memory()
	return p
}

func (p *position) memory() int64 { return positionSize + 3*int64(len(p.name)) }

// assign makes a reader, which may be nil, the one whose acknowledgements count.
func (s *Stream) assign(p *position, r *Reader) {
	if p.owner != nil {
		p.owner.position = nil
	}
	s.positionMemory -= deliverySize * int64(len(p.unsettled)-p.settled)
	p.owner, p.unsettled, p.settled = r, nil, 0
	if r != nil {
		r.position = p
	}
}

// takeOver starts the reader whose turn it is, from where the last one got to.
func (s *Stream) takeOver(p *position) {
	p.update()
	p.returned = 0
	s.assign(p, p.readers[0])
	s.startAt(p.owner, s.clamp(p.seq))
	s.noteMoved(p)
}

func (s *Stream) leave(p *position, r *Reader) {
	at := slices.Index(p.readers, r)
	p.readers = slices.Delete(p.readers, at, at+1)
	if at == 0 && len(p.readers) > 0 {
		s.takeOver(p)
	}
}

// Hold notes that a reader has yet to settle a message. The caller does so for the deliveries of an earlier leader.
func (s *Stream) Hold(r *Reader, seq uint64) {
	p := r.position
	if p == nil {
		return
	}
	if len(p.unsettled) == cap(p.unsettled) && p.settled > len(p.unsettled)/2 {
		p.unsettled, p.settled = slices.Delete(p.unsettled, 0, p.settled), 0
	}
	at := len(p.unsettled)
	for at > p.settled && p.unsettled[at-1] > seq {
		at--
	}
	p.unsettled = slices.Insert(p.unsettled, at, seq)
	s.positionMemory += deliverySize
}

func (s *Stream) settlePosition(p *position, seq uint64, outcome queue.Outcome) {
	rest := p.unsettled[p.settled:]
	at, found := slices.BinarySearch(rest, seq)
	if !found {
		return
	}
	// Most acknowledgements are of the oldest deliveries, so it is those that make way.
	copy(rest[1:], rest[:at])
	p.settled++
	s.positionMemory -= deliverySize
	if outcome != queue.Acknowledged && outcome != queue.Discarded {
		p.returned = min(cmp.Or(p.returned, seq), seq)
	}
	s.noteMoved(p)
}

func (s *Stream) noteMoved(p *position) {
	if !p.moved {
		p.moved = true
		s.moved = append(s.moved, p)
	}
}

// update brings the mark up to date with the owner.
func (p *position) update() {
	if p.owner == nil {
		return
	}
	p.seq = p.owner.unsent()
	if p.settled < len(p.unsettled) {
		p.seq = min(p.seq, p.unsettled[p.settled])
	}
	if p.returned != 0 {
		p.seq = min(p.seq, p.returned)
	}
}

func (p *position) record(log *journal.Batch) {
	p.update()
	if p.mark != p.stored {
		setNumbers(log, p.key, p.seq, p.returned)
		p.stored = p.mark
	}
}

// Why a position cannot be changed.
var (
	ErrNoPosition       = errors.New("no consumer has had that name")
	ErrPositionInUse    = errors.New("a consumer of that name is running; stop it first")
	ErrTooManyPositions = fmt.Errorf("the limit of %d consumer names is reached", MaxPositions)
)

// CheckName says why the stream cannot keep a position under a name, if it cannot.
func (s *Stream) CheckName(name string) error {
	if name != "" && s.positions[name] == nil && len(s.positions) >= MaxPositions {
		return ErrTooManyPositions
	}
	return nil
}

// SetPosition says where the next reader of a name starts. The number is brought within the stream's ends.
func (s *Stream) SetPosition(name string, seq uint64) (control.Position, error) {
	if err := s.CheckName(name); err != nil {
		return control.Position{}, err
	}
	p := s.positions[name]
	if p == nil {
		p = s.addPosition(name)
	}
	if len(p.readers) > 0 {
		return control.Position{}, ErrPositionInUse
	}
	s.assign(p, nil)
	p.mark = mark{seq: s.clamp(seq)}
	s.noteMoved(p)
	return s.describe(p), nil
}

// ForgetPosition removes a name.
func (s *Stream) ForgetPosition(log *journal.Batch, name string) error {
	p := s.positions[name]
	switch {
	case p == nil:
		return ErrNoPosition
	case len(p.readers) > 0:
		return ErrPositionInUse
	}
	s.assign(p, nil)
	s.positionMemory -= p.memory()
	delete(s.positions, name)
	log.Unset(p.key)
	return nil
}

// Info describes the stream.
func (s *Stream) Info() *control.Stream {
	info := &control.Stream{FirstOffset: int64(s.first - 1), NextOffset: int64(s.next - 1), Positions: make([]control.Position, 0, len(s.positions))}
	info.Copied = s.copied
	for _, p := range s.positions {
		info.Positions = append(info.Positions, s.describe(p))
	}
	slices.SortFunc(info.Positions, func(a, b control.Position) int { return cmp.Compare(a.Name, b.Name) })
	return info
}

func (s *Stream) describe(p *position) control.Position {
	return control.Position{Name: p.name, Offset: int64(p.seq - 1), Lag: min(int64(s.next-s.clamp(p.seq)), s.count), Consumers: len(p.readers)}
}
