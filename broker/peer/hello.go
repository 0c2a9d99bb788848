package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// protocolVersion changes when nodes of two releases can no longer talk.
	protocolVersion  = 1
	handshakeTimeout = 5 * time.Second
	maxJSONSize      = 1 << 20
)

// Purpose is what a connection is for.
type Purpose string

// The purposes of a connection.
const (
	Raft     Purpose = "raft"     // a one-way stream of Raft messages
	Snapshot Purpose = "snapshot" // the whole state, for a member that is too far behind
	Join     Purpose = "join"     // a request for a place in the group
	AMQP     Purpose = "amqp"     // a client's connection, passed to the leader
	HTTP     Purpose = "http"     // a client's request, passed to the leader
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
	// Client is set for AMQP and HTTP.
	Client Client `json:"client,omitzero"`
}

// Client is what the node that a client reached knows of it.
type Client struct {
	Addr            string `json:"addr"`
	LocalAddr       string `json:"localAddr"`
	TLS             bool   `json:"tls,omitempty"`
	CertificateName string `json:"certificateName,omitempty"`
}

// Refusal is the reason that a node gave for turning down a Hello.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrWrongSecret reports a node that holds another cluster secret.
var ErrWrongSecret = errors.New("it has another cluster secret")

type helloReply struct {
	Refusal Refusal `json:"refusal,omitempty"`
}

// Conn is an authenticated, encrypted connection to another node.
type Conn struct{ *tls.Conn }

// watchedSocket remembers a failed read, since TLS reports a bare end of file as it does an orderly one.
type watchedSocket struct {
	net.Conn
	cut atomic.Bool
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		s.cut.Store(true)
	}
	return n, err
}

// WasCut reports whether reading ended by an Abort, a fault or the other node's death, and not by its Close.
func (c *Conn) WasCut() bool { return c.NetConn().(*watchedSocket).cut.Load() }

// Dial connects to a node and returns once it has accepted the hello.
func (k *Keyring) Dial(ctx context.Context, address string, hello Hello) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	_, config := k.current()
	conn := &Conn{tls.Client(&watchedSocket{Conn: socket}, config)}
	stopWatching := context.AfterFunc(ctx, conn.Abort)
	err = conn.sendHello(hello)
	if !stopWatching() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Abort()
		return nil, err
	}
	return conn, nil
}

func (c *Conn) sendHello(hello Hello) error {
	hello.Version = protocolVersion
	err := WriteJSON(c, hello)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return ErrWrongSecret
	} else if err != nil {
		return err
	}
	answer, err := ReadJSON[helloReply](c)
	if err == nil && answer.Refusal != "" {
		return answer.Refusal
	}
	return err
}

// Receive authenticates an incoming connection and reads its hello, which the
// caller must Accept or Refuse. It closes the socket if it fails.
func (k *Keyring) Receive(socket net.Conn) (*Conn, Hello, error) {
	_, config := k.current()
	conn := &Conn{tls.Server(&watchedSocket{Conn: socket}, config)}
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
	return conn, hello, nil
}

// Accept answers the hello.
func (c *Conn) Accept() error { return WriteJSON(c, helloReply{}) }

// Refuse answers the hello with a reason, and closes the connection.
func (c *Conn) Refuse(reason error) {
	_ = WriteJSON(c, helloReply{Refusal(reason.Error())}) // a caller that has gone needs no reason
	c.Abort()
}

// Abort closes the socket. Unlike Close, it never waits for the other end.
func (c *Conn) Abort() { _ = c.NetConn().Close() }

// WriteJSON sends a small value as its length and its JSON.
func WriteJSON[T any](w io.Writer, note T) error {
	body, err := json.Marshal(note)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// ReadJSON reads what WriteJSON sent, and not a byte more.
func ReadJSON[T any](r io.Reader) (note T, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return note, err
	}
	if size > maxJSONSize {
		return note, fmt.Errorf("a note of %d bytes is over the limit of %d", size, maxJSONSize)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return note, err
	}
	err = json.Unmarshal(body, &note)
	return note, err
}
