package auth

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// Operation is one of the three kinds of access to an exchange or a queue.
type Operation uint8

// The operations. Configure declares and deletes, Write puts messages in, Read takes them out.
const (
	Configure Operation = iota
	Write
	Read
)

// String gives the word that RabbitMQ's refusals use.
func (o Operation) String() string { return [...]string{"configure", "write", "read"}[o] }

// Rights is what one user may do in one virtual host. It never changes, and is
// safe for concurrent use. Nil and the zero value allow nothing.
type Rights struct{ patterns [3]Pattern }

// AllRights allows everything.
var AllRights = &Rights{[3]Pattern{topology.Everything, topology.Everything, topology.Everything}}

// Rights compiles the user's permission for vhost, or reports that it has no
// access there. Callers keep the result for as long as the user is unchanged.
func (u *User) Rights(vhost string) (*Rights, bool) {
	for _, p := range u.Permissions {
		if p.VHost == vhost {
			rights, err := compileRights(p)
			return rights, err == nil
		}
	}
	return nil, false
}

// Allows reports whether the operation is allowed on the exchange or queue
// called name. The default exchange goes by "amq.default".
func (r *Rights) Allows(op Operation, name string) bool {
	return r != nil && r.patterns[op].Match(name)
}

func compileRights(p control.Permission) (*Rights, error) {
	var rights Rights
	for op, expr := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		var err error
		if rights.patterns[op], err = CompilePattern(expr); err != nil {
			return nil, fmt.Errorf("the %s permission for vhost '%s': %w", Operation(op), p.VHost, err)
		}
	}
	return &rights, nil
}
