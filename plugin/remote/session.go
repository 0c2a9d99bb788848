// Package remote reaches a running broker: by its address, or through a port-forward to its pod or to one in a tenant's namespace.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/shovel"
)

// Session is a connection to a broker, for control calls.
type Session struct {
	*client.Client
	// Name is what to call the broker. It holds no password.
	Name string
	// VHost is the one in its address.
	VHost string
	// Home is the one that a command about a single virtual host takes by default.
	Home string

	// own are a tenant's virtual hosts, which its login may not list.
	own  []string
	uri  string
	tls  *tls.Config
	conn *amqp.Connection
	// redial opens another session like this one, by a new tunnel if it has one.
	redial func(context.Context) (*Session, error)
	// closeTunnel is nil if it has none.
	closeTunnel func()
}

// Dial connects to a Warren broker by its amqp:// or amqps:// address.
func Dial(uri string) (*Session, error) { return dial(uri, nil) }

func dial(uri string, tls *tls.Config) (*Session, error) {
	parsed, err := shovel.ParseURI(uri)
	if err != nil {
		return nil, fmt.Errorf("the broker's address: %w", err)
	}
	s := &Session{Name: fmt.Sprintf("%s:%d", parsed.Host, parsed.Port), VHost: parsed.Vhost, Home: parsed.Vhost, uri: uri, tls: tls}
	s.redial = func(context.Context) (*Session, error) { return dial(uri, tls) }
	if s.conn, err = s.Connect(parsed.Vhost); err != nil {
		return nil, err
	}
	if product := s.conn.Properties["product"]; product != definitions.Product {
		err = fmt.Errorf("the broker at %s is %v, and this command needs Warren", s.Name, product)
	} else {
		s.Client, err = client.New(s.conn)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Connect opens another connection, with the same login, to a virtual host.
func (s *Session) Connect(vhost string) (*amqp.Connection, error) {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("kubectl warren")
	conn, err := amqp.DialConfig(s.uri, amqp.Config{Vhost: vhost, TLSClientConfig: s.tls, Properties: properties, Locale: "en_US"})
	if garbled, ok := errors.AsType[*amqp.Error](err); ok && garbled.Code == amqp.FrameError {
		return nil, fmt.Errorf("no answer in AMQP from %s; check the port, and whether it needs amqps://: %w", s.Name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to virtual host %q: %w", vhost, err)
	}
	return conn, nil
}

// Scope is the virtual host that a command covers: the one named, or else the login's own
// unless that is the default one, or one of a tenant's several. "" is all of them.
func (s *Session) Scope(named string) string {
	if named == "" && (len(s.own) == 1 || len(s.own) == 0 && s.VHost != v1alpha1.DefaultVHost) {
		return s.VHost
	}
	return named
}

// Close ends the connection, and its tunnel.
func (s *Session) Close() {
	_ = s.conn.CloseDeadline(time.Now().Add(time.Second)) // Every call has been answered, or given up.
	if s.closeTunnel != nil {
		s.closeTunnel()
	}
}

// VHosts lists the virtual hosts, which needs the monitoring tag unless they are a tenant's own.
func (s *Session) VHosts(ctx context.Context) ([]string, error) {
	if len(s.own) > 0 {
		return s.own, nil
	}
	report, err := client.Do(ctx, s.Client, control.GetReport, control.ReportRequest{})
	if err != nil {
		return nil, fmt.Errorf("listing the virtual hosts (--vhost names one): %w", err)
	}
	var names []string
	for _, object := range report.Objects {
		if object.Kind == control.KindVirtualHost {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Topologies describes one virtual host, or all of them for "".
func (s *Session) Topologies(ctx context.Context, vhost string) (topologies []control.Topology, err error) {
	names := []string{vhost}
	if vhost == "" {
		if names, err = s.VHosts(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		topology, err := client.Do(ctx, s.Client, control.GetTopology, control.TopologyRequest{VHost: name})
		if err != nil {
			return nil, err
		}
		topologies = append(topologies, topology)
	}
	return topologies, nil
}
