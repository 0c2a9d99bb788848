package node

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/internal/socket"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/wire"
)

// lingerTimeout is how long the other end has to take a connection's last bytes.
const lingerTimeout = time.Second

func (n *Node) linger() time.Duration { return lingerTimeout + n.config.Leeway }

func (n *Node) serveAMQP(conn net.Conn) (serve func()) {
	client := peer.Client{Addr: conn.RemoteAddr().String(), LocalAddr: conn.LocalAddr().String()}
	bare := conn
	var security *amqp.Security
	if secure, ok := conn.(*tls.Conn); ok {
		bare = secure.NetConn()
		ctx, cancel := context.WithTimeout(n.ctx, handshakeTimeout)
		defer cancel()
		conn = quickCloseConn{secure}
		if err := secure.HandshakeContext(ctx); err != nil {
			n.logger.Log(ctx, handshakeLevel(err.Error()), "a TLS handshake failed", "client", client.Addr, "error", err)
			_ = conn.Close()
			return nil
		}
		client.TLS, security = true, amqp.SecurityOf(secure.ConnectionState())
		if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			client.CertificateName = chains[0][0].Subject.CommonName
		}
	}
	if err := checkFilesLeft(bare, amqpShare); err != nil {
		reject(conn, err)
		return nil
	}
	switch route, err := n.findBroker(context.Background(), peer.AMQP, client); {
	case err != nil:
		reject(conn, err)
		return nil
	case route.remote != nil:
		return func() { n.relay(conn, route) }
	default:
		direct := amqpPeer(client, isLoopback(client.Addr))
		direct.Security, direct.Socket = security, socket.Of(bare)
		return n.amqp.Admit(conn, direct, n.ctx.Done())
	}
}

func amqpPeer(client peer.Client, loopback bool) amqp.Peer {
	return amqp.Peer{Addr: client.Addr, LocalAddr: client.LocalAddr, Loopback: loopback, TLS: client.TLS, CertificateName: client.CertificateName}
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}

// reject tells a client why it cannot be served.
func reject(conn net.Conn, reason error) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(lingerTimeout)) // A failure shows in the next step.
	if _, err := io.ReadFull(conn, make([]byte, len(wire.ProtocolHeader))); err != nil {
		return
	}
	if sendConnectionClose(conn, reason.Error()) == nil {
		_, _ = conn.Read(make([]byte, 64)) // Closing with its answer unread would reset the connection.
	}
}

func sendConnectionClose(conn net.Conn, reason string) error {
	_, err := conn.Write(wire.AppendMethod(nil, 0, &wire.ConnectionClose{Code: wire.ConnectionForced, Text: "CONNECTION_FORCED - " + reason}))
	return err
}

// quickCloseConn is a TLS connection whose Close does not wait for a peer that has stopped reading.
type quickCloseConn struct{ *tls.Conn }

func (c quickCloseConn) Close() error {
	defer time.AfterFunc(50*time.Millisecond, func() { _ = c.NetConn().Close() }).Stop()
	_ = c.CloseWrite() // Close alone gives no notice while a write is under way
	return c.Conn.Close()
}
