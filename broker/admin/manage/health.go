package manage

// Ping succeeds if the log can commit and, where one is named, the caller sees the virtual host.
func (c *Caller) Ping(vhost string) error {
	if _, err := c.scope(vhost); err != nil {
		return err
	}
	log := c.broker.Log()
	log.Begin()
	return log.Wait(log.End())
}

// QuorumCritical reports whether a group of several has no voter to spare.
func (m *Manager) QuorumCritical() (bool, error) {
	group, err := m.group.Group()
	voters, ready := 0, 0
	for _, member := range group.Members {
		if member.Voter {
			voters++
		}
		if member.Voter && member.CaughtUp {
			ready++
		}
	}
	return voters > 1 && ready-1 <= voters/2, err
}
