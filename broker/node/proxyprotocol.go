package node

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/warren-mq/warren/broker/internal/socket"
)

// proxyListener reads the PROXY header of connections from the listed networks. Those networks may hold clients
// too, so the header is optional. From anywhere else a header is not AMQP, HTTP or TLS, and is refused as such.
type proxyListener struct {
	net.Listener
	node *Node
}

func (l proxyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	bare := conn.(*socket.Conn)
	from := bare.RemoteAddr().(*net.TCPAddr).IP
	if !slices.ContainsFunc(l.node.config.ProxyProtocolFrom, func(network net.IPNet) bool { return network.Contains(from) }) {
		return bare, nil
	}
	proxied := &proxiedConn{
		Conn:   bare,
		reader: proxyproto.NewConn(bare, proxyproto.WithPolicy(proxyproto.USE), proxyproto.SetReadHeaderTimeout(handshakeTimeout)),
	}
	proxied.client = sync.OnceValue(func() net.Addr { return l.readClient(proxied) })
	return proxied, nil
}

// readClient waits for the header, and returns the address that the client is to be known by.
func (l proxyListener) readClient(c *proxiedConn) net.Addr {
	defer context.AfterFunc(l.node.ctx, func() { _ = c.Close() })()
	proxy := c.Conn.RemoteAddr()
	_, err := c.reader.Read(nil)
	// Health checks reset their connections, which is no news.
	if _, lost := errors.AsType[*net.OpError](err); err != nil && !lost {
		l.node.logger.Info("a PROXY header is malformed", "proxy", proxy.String(), "error", err)
	}
	return clientAddress(proxy, c.reader.RemoteAddr())
}

// clientAddress is what a header claims, within reason. The loopback of the proxy's machine is not this one's, from which guest may log in.
func clientAddress(proxy, claimed net.Addr) net.Addr {
	client, isTCP := claimed.(*net.TCPAddr)
	if !isTCP || client.IP.IsLoopback() && !isLoopback(proxy.String()) {
		return proxy
	}
	return client
}

// proxiedConn reads past a header. It writes straight to the socket, which keeps gathered and direct writes.
type proxiedConn struct {
	*socket.Conn
	reader *proxyproto.Conn
	client func() net.Addr
}

// RemoteAddr waits for the header, so it must not be called by the loop that accepts.
func (c *proxiedConn) RemoteAddr() net.Addr { return c.client() }

func (c *proxiedConn) Read(p []byte) (int, error)         { return c.reader.Read(p) }
func (c *proxiedConn) WriteTo(w io.Writer) (int64, error) { return c.reader.WriteTo(w) }
func (c *proxiedConn) SetDeadline(t time.Time) error      { return c.reader.SetDeadline(t) }
func (c *proxiedConn) SetReadDeadline(t time.Time) error  { return c.reader.SetReadDeadline(t) }
