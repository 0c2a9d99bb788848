package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

func (c *connection) mechanisms() string {
	if c.peer.CertificateName != "" {
		return "PLAIN AMQPLAIN ANONYMOUS EXTERNAL"
	}
	return "PLAIN AMQPLAIN ANONYMOUS"
}

// authenticate tells the client only that it was refused. The log has the cause.
func (c *connection) authenticate(mechanism, response string) error {
	login := session.Credentials{Address: c.peer.Addr, Loopback: c.peer.Loopback}
	var refusal error
	if mechanism == "EXTERNAL" && c.peer.CertificateName != "" {
		login.Name, login.Certified = c.peer.CertificateName, true
	} else {
		login.Name, login.Password, refusal = credentials(mechanism, response)
	}
	c.user = login.Name
	if refusal == nil {
		c.session = c.server.member.NewSession(c)
		result, err := c.ask(func(done func(session.Result)) { c.session.LogIn(login, done) })
		if err != nil || result.Err == nil {
			return err
		}
		refusal = result.Err
	}
	return fmt.Errorf("%s: %w", wire.AsError(refusal).Detail, wire.Errorf(wire.AccessRefused,
		"Login was refused using authentication mechanism %s. For details see the broker logfile.", mechanism))
}

func credentials(mechanism, response string) (name, password string, err error) {
	switch mechanism {
	case "PLAIN":
		parts := strings.SplitN(response, "\x00", 3)
		if len(parts) != 3 || parts[0] != "" && parts[0] != parts[1] {
			return "", "", errors.New("malformed PLAIN response")
		}
		return parts[1], parts[2], nil
	case "AMQPLAIN":
		table := wire.RawTable(response)
		login, _ := table.Get("LOGIN")
		secret, _ := table.Get("PASSWORD")
		if !login.IsText() || !secret.IsText() {
			return "", "", errors.New("AMQPLAIN response lacks LOGIN or PASSWORD")
		}
		return string(login.Data), string(secret.Data), nil
	case "ANONYMOUS":
		return "guest", "guest", nil
	default:
		return "", "", errors.New("the mechanism was not offered")
	}
}
