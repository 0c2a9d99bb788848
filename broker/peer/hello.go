package peer

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/warren-mq/warren/broker/internal/socket"
	"github.com/warren-mq/warren/broker/journal"
)

const (
	// protocolVersion would change only if nodes of two releases could no longer talk at all. To add
	// to the protocol, raise the feature level and send the addition only where Conn.Supports allows.
	protocolVersion  = 1
	handshakeTimeout = 5 * time.Second
)

// Purpose is what a connection is for.
type Purpose string

// The purposes of a connection.
const (
	Raft     Purpose = "raft"     // a one-way stream of Raft messages
	Snapshot Purpose = "snapshot" // the whole state, for a member that is too far behind
	Join     Purpose = "join"     // a request for a place in the group
	AMQP     Purpose = "amqp"     // a client's connection, relayed to the leader at feature level 1
	Sessions Purpose = "sessions" // all of a member's sessions, from feature level 2 on
	HTTP     Purpose = "http"     // a client's request, forwarded to the leader
)

// Hello opens a connection.
type Hello struct {
	Version int     `json:"version"`
	Purpose Purpose `json:"purpose"`
	// Group and From are empty on a node that has not joined a group.
	Group   string `json:"group,omitempty"`
	From    uint64 `json:"from,omitempty"`
	To      uint64 `json:"to,omitempty"`
	Address string `json:"address"`
	// Supports is the highest feature level that the caller's release can read. Dial sets it.
	// The first release sends none, which Receive reports as level 1.
	Supports journal.Level `json:"supports,omitempty"`
	// HeldAt, unless it is zero, is the level above which the caller does not want the group to rise.
	HeldAt journal.Level `json:"heldAt,omitempty"`
	// Client is set for AMQP and HTTP.
	Client Client `json:"client,omitzero"`
	// Resumes says that the caller wants to go on with its Sessions where a connection broke.
	Resumes bool `json:"resumes,omitempty"`
	// Locations are those that the caller knows. Dial sets them.
	Locations map[string]Location `json:"locations,omitempty"`
	// Expects is the address of the node that the caller wants, if it dialled a Location. Another may have that IP by now.
	Expects string `json:"expects,omitempty"`
}

// Client is what the node that a client reached knows of it.
type Client struct {
	Addr            string `json:"addr"`
	LocalAddr       string `json:"localAddr"`
	TLS             bool   `json:"tls,omitempty"`
	CertificateName string `json:"certificateName,omitempty"`
}

// Refusal is the error of a Dial whose hello was turned down.
type Refusal struct {
	Reason string
	// Supports is the highest feature level that the refusing node's release can read.
	Supports journal.Level
}

func (r Refusal) Error() string { return r.Reason }

// ErrWrongSecret reports a node that holds another cluster secret.
var ErrWrongSecret = errors.New("it has another cluster secret")

type helloReply struct {
	Refusal   string              `json:"refusal,omitempty"`
	Supports  journal.Level       `json:"supports,omitempty"`
	Locations map[string]Location `json:"locations,omitempty"`
}

func (k *Keyring) wrap(bare net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	_, config := k.current()
	bare = socket.Wrap(bare)
	watched := &watchedSocket{Conn: bare, in: bare}
	return &Conn{Conn: secure(watched, config), socket: watched, locations: k.Locations}
}

func (c *Conn) sendHello(hello Hello) error {
	hello.Version, hello.Supports, hello.Locations = protocolVersion, journal.MaxLevel, c.locations.share(c.LocalAddr())
	if err := WriteJSON(c, hello); err != nil {
		return err
	}
	reply, err := ReadJSON[helloReply](c)
	c.locations.learn(reply.Locations)
	c.Supports = max(reply.Supports, journal.Level1)
	if err == nil && reply.Refusal != "" {
		return Refusal{Reason: reply.Refusal, Supports: c.Supports}
	}
	return err
}

// Receive authenticates an incoming connection and reads its hello, which the
// caller must Accept or Refuse. It closes the socket if it fails.
func (k *Keyring) Receive(socket net.Conn) (*Conn, Hello, error) {
	conn := k.wrap(socket, tls.Server)
	timeout := time.AfterFunc(handshakeTimeout, conn.Abort)
	defer timeout.Stop()
	hello, err := ReadJSON[Hello](conn)
	if err != nil {
		conn.Abort()
		return nil, hello, err
	}
	if hello.Version != protocolVersion {
		err := fmt.Errorf("peer protocol version %d is not supported: this node speaks %d", hello.Version, protocolVersion)
		conn.Refuse(err)
		return nil, hello, err
	}
	k.Locations.learn(hello.Locations)
	if hello.Expects != "" && hello.Expects != k.Locations.self {
		err := fmt.Errorf("this node is %s, not %s", k.Locations.self, hello.Expects)
		conn.Refuse(err)
		return nil, hello, err
	}
	hello.Supports = max(hello.Supports, journal.Level1)
	conn.Supports = hello.Supports
	conn.suit(hello.Purpose)
	return conn, hello, nil
}

// Accept answers the hello.
func (c *Conn) Accept() error { return c.reply("") }

func (c *Conn) reply(refusal string) error {
	return WriteJSON(c, helloReply{Refusal: refusal, Supports: journal.MaxLevel, Locations: c.locations.share(c.LocalAddr())})
}

// Refuse answers the hello with a reason, and closes the connection.
func (c *Conn) Refuse(reason error) {
	_ = c.reply(reason.Error()) // A caller that has gone needs no reason.
	c.Abort()
}
