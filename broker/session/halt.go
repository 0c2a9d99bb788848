package session

// Halt stops the deliveries to the session's consumers, which keep their places. Its answer follows the last of them.
func (s *Session) Halt(done func(Result)) {
	s.add(nil, haltSession, nil, func(result Result) {
		s.halted = true
		done(result)
	})
}

// HoldsDeliveries reports whether the client has any to settle. Any goroutine may call it.
func (s *Session) HoldsDeliveries() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		if ch.unacked.count > 0 {
			return true
		}
	}
	return false
}
