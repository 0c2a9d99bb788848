package auth

import (
	"fmt"
	"regexp"
	"strings"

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
type Rights struct {
	patterns [3]topology.Pattern
	// topics is by exchange, and nil for a user with no topic permission.
	topics map[string]*Rights
	// Subscriber is the tenant to whose queues the rights are confined, if any.
	Subscriber string
}

// AllRights allows everything.
var AllRights = &Rights{patterns: [3]topology.Pattern{topology.Everything, topology.Everything, topology.Everything}}

// Rights compiles the user's permissions for vhost, or reports that it has no
// access there. Callers keep the result for as long as the user is unchanged.
func (u *User) Rights(vhost string) (*Rights, bool) {
	p, granted := u.Permission(vhost)
	if !granted {
		return nil, false
	}
	rights, err := compileRights(p)
	if err != nil {
		return nil, false
	}
	for _, topic := range u.TopicPermissions {
		if topic.VHost != vhost {
			continue
		}
		if rights.topics == nil {
			rights.topics = map[string]*Rights{}
		}
		if rights.topics[topic.Exchange], err = u.compileTopic(topic); err != nil {
			return nil, false
		}
	}
	return rights, true
}

// Allows reports whether the operation is allowed on the exchange or queue
// called name. The default exchange goes by "amq.default".
func (r *Rights) Allows(op Operation, name string) bool {
	return r != nil && r.patterns[op].Match(name)
}

// Topic returns the rights over the routing keys of a topic exchange, or nil if every key is allowed.
func (r *Rights) Topic(exchange string) *Rights {
	if r == nil {
		return nil
	}
	return r.topics[exchange]
}

// AllowsKey is Allows for a routing key, on what Topic returned.
func (r *Rights) AllowsKey(op Operation, key []byte) bool { return r.patterns[op].MatchBytes(key) }

func compileRights(p control.Permission) (*Rights, error) {
	rights := Rights{Subscriber: p.Subscriber}
	for op, expr := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		var err error
		if rights.patterns[op], err = topology.CompilePattern(expr); err != nil {
			return nil, fmt.Errorf("the %s permission for vhost '%s': %w", Operation(op), p.VHost, err)
		}
	}
	return &rights, nil
}

func (u *User) compileTopic(p control.TopicPermission) (*Rights, error) {
	variables := strings.NewReplacer("{username}", regexp.QuoteMeta(u.Name), "{vhost}", regexp.QuoteMeta(p.VHost))
	expand := func(expr string) string {
		if expr == "" {
			return "^$" // as in RabbitMQ, the empty key is still allowed
		}
		return variables.Replace(expr)
	}
	rights, err := compileRights(control.Permission{VHost: p.VHost, Write: expand(p.Write), Read: expand(p.Read)})
	if err != nil {
		return nil, fmt.Errorf("the topics of exchange '%s': %w", p.Exchange, err)
	}
	return rights, nil
}
