package routing

import "github.com/warren-mq/warren/broker/wire"

// Scratch is the memory that Match works in. One serves any number of routers,
// one call at a time. The zero value is ready to use.
type Scratch struct {
	seen idSet

	// For topic exchanges: see (*topic).walk.
	here, next, hashes []*topicNode
	collected          idSet

	// For headers exchanges: the bound names that the message has, and their values by id.
	names  []int32
	values []wire.Value
	key    []byte
}

// idSet is a set of small numbers that is emptied in constant time.
type idSet struct {
	round  uint32
	rounds []uint32 // when each number was last added
}

// reset empties the set and makes room for the numbers below n.
func (m *idSet) reset(n int) {
	if len(m.rounds) < n {
		m.rounds = make([]uint32, 2*n)
	}
	m.round++
	if m.round == 0 {
		clear(m.rounds)
		m.round = 1
	}
}

func (m *idSet) has(id int32) bool { return m.rounds[id] == m.round }

// add reports whether id is new to the set.
func (m *idSet) add(id int32) bool {
	isNew := !m.has(id)
	m.rounds[id] = m.round
	return isNew
}

// slots gives values small numbers, which suit an idSet, and reuses those given back.
type slots[T any] struct {
	values []T
	free   []int32
}

func (s *slots[T]) take(value T) int32 {
	if last := len(s.free) - 1; last >= 0 {
		id := s.free[last]
		s.free, s.values[id] = s.free[:last], value
		return id
	}
	s.values = append(s.values, value)
	return int32(len(s.values) - 1)
}

func (s *slots[T]) release(id int32) {
	var zero T
	s.values[id] = zero
	s.free = append(s.free, id)
	if len(s.free) == len(s.values) {
		*s = slots[T]{}
	}
}
