package protocol

import (
	"encoding/json"
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// call makes a control call as this connection's user.
func call[Request, Response any](c *connection, name control.Call[Request, Response], request Request) (Response, error) {
	t, ch := c.b.t, c.plainChannel()
	t.Helper()
	defer ch.Close()
	body, err := json.Marshal(request)
	check(t, err)
	replies := ch.consumeAutoAck(control.ReplyQueue)
	ch.publish(control.Exchange, name.Name, amqp.Publishing{ReplyTo: control.ReplyQueue, Body: body})
	var reply control.Reply[Response]
	check(t, json.Unmarshal(receive(t, replies).Body, &reply))
	if reply.Error != nil {
		return reply.Result, reply.Error
	}
	return reply.Result, nil
}

// controlCalls manages accounts over a new connection each time, so it outlasts a restart.
type controlCalls struct{ dial func() *connection }

func (c controlCalls) putVHost(name string) {
	conn := c.dial()
	check(conn.b.t, drop(call(conn, control.PutVirtualHost, control.VirtualHost{Name: name})))
}

func (c controlCalls) putUser(u control.User) {
	conn := c.dial()
	check(conn.b.t, drop(call(conn, control.PutUser, u)))
}

func (c controlCalls) configureVHost(name string, settings topology.VHostSettings) {
	conn := c.dial()
	check(conn.b.t, drop(call(conn, control.PutVirtualHost, control.VirtualHost{Name: name, Settings: &settings})))
}

func (c controlCalls) putPolicy(p topology.Policy) {
	conn := c.dial()
	check(conn.b.t, drop(call(conn, control.PutPolicy, control.Policy{Policy: p})))
}

func (c controlCalls) deletePolicy(p topology.Policy) {
	conn := c.dial()
	check(conn.b.t, drop(call(conn, control.DeletePolicy, control.PolicyDeletion{VHost: p.VHost, Name: p.Name, Operator: p.Operator})))
}

func TestWarrenClosesTheConnectionsOfWhatIsTakenAway(t *testing.T) {
	for name, takeAway := range map[string]func(admin *connection) error{
		"the user": func(admin *connection) error {
			return drop(call(admin, control.DeleteUser, control.UserDeletion{Name: "app"}))
		},
		"its access": func(admin *connection) error { return drop(call(admin, control.PutUser, control.User{Name: "app"})) },
		"the virtual host": func(admin *connection) error {
			return drop(call(admin, control.DeleteVirtualHost, control.VirtualHostDeletion{Name: "shop"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			b.putVHost("shop")
			b.putUser(control.User{Name: "app", Password: new("p"), Permissions: []control.Permission{fullRights("shop")}})
			ch := b.dialAs("app", "p", "shop").channel()
			check(t, takeAway(b.dial()))
			ch.closedWith(320, "…")
			if _, err := b.login("app", "p", "shop"); err == nil {
				t.Error("it can still log in")
			}
		})
	}
}

func TestWarrenLetsOnlyAdministratorsManageAccounts(t *testing.T) {
	b := start(t)
	conn := b.grant("app", ".*", ".*", ".*", "monitoring")(b)
	_, err := call(conn, control.PutUser, control.User{Name: "app", Tags: []string{"administrator"}})
	if refusal, ok := errors.AsType[*control.Error](err); !ok || refusal.Code != 403 {
		t.Errorf("got %v, want 403", err)
	}
}

func TestWarrenChangesAPasswordForNewLoginsOnly(t *testing.T) {
	b := start(t)
	ch := b.grant("app", ".*", ".*", ".*")(b).channel()
	b.putUser(control.User{Name: "app", Password: new("new"), Permissions: []control.Permission{fullRights(b.vhost)}})
	if _, err := b.login("app", "app", b.vhost); !errors.Is(err, amqp.ErrCredentials) {
		t.Errorf("the old password gave %v", err)
	}
	b.dialAs("app", "new", b.vhost)
	ch.queue("q", nil)
}
