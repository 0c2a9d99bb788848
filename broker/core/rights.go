package core

import "github.com/warren-mq/warren/broker/auth"

// Rights are what the user's permissions allow in a virtual host now, or nil if it has none there.
func (l *Login) Rights(vhost string) *auth.Rights {
	l.broker.mu.RLock()
	defer l.broker.mu.RUnlock()
	if v := l.broker.vhosts[vhost]; v != nil {
		return l.grant(v).rights
	}
	return nil
}
