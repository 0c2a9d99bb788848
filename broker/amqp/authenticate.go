package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

func (c *connection) mechanisms() string {
	if c.peer.CertificateName != "" {
		return "PLAIN AMQPLAIN ANONYMOUS EXTERNAL"
	}
	return "PLAIN AMQPLAIN ANONYMOUS"
}

// authenticate tells the client only that it was refused. The log has the cause.
func (c *connection) authenticate(mechanism, response string) (*core.Login, error) {
	broker := c.server.broker
	var login *core.Login
	name, password, err := credentials(mechanism, response)
	if mechanism == "EXTERNAL" && c.peer.CertificateName != "" {
		name = c.peer.CertificateName
		login, err = broker.AuthenticateVouched(name, c.peer.Loopback)
	} else if err == nil {
		login, err = broker.AuthenticateFrom(c.peer.Addr, name, password, c.peer.Loopback)
	}
	c.logger = c.logger.With("user", fmt.Sprintf("%.255s", name))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", err, wire.Errorf(wire.AccessRefused,
			"Login was refused using authentication mechanism %s. For details see the broker logfile.", mechanism))
	}
	return login, nil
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
