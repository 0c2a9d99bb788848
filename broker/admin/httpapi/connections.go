package httpapi

import (
	"cmp"
	"iter"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/wire"
)

type peerJSON struct {
	PeerHost string `json:"peer_host"`
	PeerPort uint16 `json:"peer_port"`
}

func showPeer(address string) peerJSON {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return peerJSON{PeerHost: address}
	}
	return peerJSON{parsed.Addr().String(), parsed.Port()}
}

type connectionJSON struct {
	Name      string `json:"name"`
	GivenName string `json:"user_provided_name,omitempty"`
	Node      string `json:"node"`
	Type      string `json:"type"`
	Protocol  string `json:"protocol"`
	State     string `json:"state"`
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Mechanism string `json:"auth_mechanism"`
	peerJSON
	securityJSON
	Host            string     `json:"host"`
	Port            uint16     `json:"port"`
	TLS             bool       `json:"ssl"`
	Channels        int        `json:"channels"`
	Unacked         int        `json:"messages_unacknowledged"`
	ChannelMax      int        `json:"channel_max"`
	FrameMax        int        `json:"frame_max"`
	Heartbeat       int        `json:"timeout"`
	ConnectedAt     int64      `json:"connected_at"`
	Received        int64      `json:"recv_oct"`
	Sent            int64      `json:"send_oct"`
	ReceivedDetails details    `json:"recv_oct_details"`
	SentDetails     details    `json:"send_oct_details"`
	Properties      wire.Table `json:"client_properties"`
}

func givenName(c *amqp.ConnectionInfo) string {
	if name, _ := c.Properties.Get("connection_name"); name.IsText() {
		return string(name.Data)
	}
	return ""
}

func connectionText(c *amqp.ConnectionInfo) string { return givenName(c) + " " + c.Addr + " " + c.User }

func stateOf(c *amqp.ConnectionInfo) string {
	if c.Blocked {
		return "blocked"
	}
	return "running"
}

var connectionListing = listing[amqp.ConnectionInfo, *connectionJSON]{
	// A search finds the name that the client gave, too.
	name: func(c *amqp.ConnectionInfo) string { return strings.TrimPrefix(givenName(c)+" "+c.Name(), " ") },
	text: connectionText,
	keys: map[string]func(*amqp.ConnectionInfo) sortKey{
		"vhost":                   byText(func(c *amqp.ConnectionInfo) string { return c.VHost }),
		"messages_unacknowledged": byNumber(func(c *amqp.ConnectionInfo) int { return c.Unacked }),
		"user":                    byText(func(c *amqp.ConnectionInfo) string { return c.User }),
		"state":                   byText(stateOf),
		"channels":                byNumber(func(c *amqp.ConnectionInfo) int { return c.Channels }),
		"connected_at":            byNumber(func(c *amqp.ConnectionInfo) int64 { return c.OpenedAt.UnixNano() }),
		"recv_oct":                byNumber(func(c *amqp.ConnectionInfo) int64 { return c.BytesReceived }),
		"send_oct":                byNumber(func(c *amqp.ConnectionInfo) int64 { return c.BytesSent }),
	},
	show: func(r *request, c *amqp.ConnectionInfo) *connectionJSON {
		local, rate := showPeer(c.LocalAddr), r.api.manager.Rates().Of(stats.Connection(c))
		return &connectionJSON{
			Name: c.Name(), GivenName: givenName(c), Node: c.Node, Type: "network", Protocol: "AMQP 0-9-1", State: stateOf(c),
			User: c.User, VHost: c.VHost, Mechanism: c.Mechanism, peerJSON: showPeer(c.Addr), Host: local.PeerHost, Port: local.PeerPort, TLS: c.TLS,
			Channels: c.Channels, Unacked: c.Unacked, ChannelMax: c.ChannelMax, FrameMax: c.FrameMax, Heartbeat: int(c.Heartbeat.Seconds()),
			ConnectedAt: c.OpenedAt.UnixMilli(), Received: c.BytesReceived, Sent: c.BytesSent, Properties: c.Properties,
			securityJSON: showSecurity(c.Security), ReceivedDetails: perSecond(rate[stats.In]), SentDetails: perSecond(rate[stats.Out]),
		}
	},
}

// connections are those that the path names: one, a user's, a virtual host's or all.
func (r *request) connections() ([]amqp.Connection, error) {
	if r.name() != "" {
		connection, err := r.caller.Connection(r.name())
		if err != nil {
			return nil, err
		}
		return []amqp.Connection{connection}, nil
	}
	all, err := r.caller.Connections(r.vhost())
	user := r.PathValue("user")
	return slices.DeleteFunc(all, func(c amqp.Connection) bool { return user != "" && c.Info().User != user }), err
}

func (r *request) connectionInfos() (iter.Seq[*amqp.ConnectionInfo], error) {
	connections, err := r.connections()
	return func(yield func(*amqp.ConnectionInfo) bool) {
		var info amqp.ConnectionInfo
		for _, connection := range connections {
			info = connection.Info()
			if !yield(&info) {
				return
			}
		}
	}, err
}

func (r *request) getConnection() (*connectionJSON, error) {
	connection, err := r.caller.Connection(r.name())
	if err != nil {
		return nil, err
	}
	return connectionListing.show(r, new(connection.Info())), nil
}

func (r *request) closeConnections() error {
	connections, err := r.connections()
	reason := cmp.Or(r.Header.Get("X-Reason"), r.URL.Query().Get("reason"), "Closed via management plugin")
	for _, connection := range connections {
		if err := r.caller.CloseConnection(connection, reason); err != nil {
			return err
		}
		r.log(slog.LevelInfo, "connection closed on request", "connection", connection.Info().Name())
	}
	return err
}
