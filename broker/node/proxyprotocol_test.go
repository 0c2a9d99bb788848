package node_test

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/test/testbroker"
)

func tcpAddress(text string) *net.TCPAddr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(text))
}

func startBehindProxy(t *testing.T, network string) *testbroker.Broker {
	_, listed, err := net.ParseCIDR(network)
	must(t, err)
	b := testbroker.Start(t, func(c *node.Config) { c.ProxyProtocolFrom = []net.IPNet{*listed} })
	addAda(t, b)
	return b
}

func header(t *testing.T, version byte, client string) string {
	text, err := proxyproto.HeaderProxyFromAddrs(version, tcpAddress(client), tcpAddress("192.0.2.1:5672")).Format()
	must(t, err)
	return string(text)
}

// prefixed sends a prefix in the same packet as the first write, as a proxy may.
type prefixed struct {
	net.Conn
	prefix string
}

func (c *prefixed) Write(p []byte) (int, error) {
	_, err := c.Conn.Write(append([]byte(c.prefix), p...))
	c.prefix = ""
	return len(p), err
}

func dialWith(b *testbroker.Broker, prefix, login string) (*amqp.Connection, error) {
	return amqp.DialConfig("amqp://"+login+"@"+b.AMQP, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		return &prefixed{conn, prefix}, err
	}})
}

func TestAListedProxyNamesItsClients(t *testing.T) {
	b := startBehindProxy(t, "127.0.0.0/8")
	silent, err := net.Dial("tcp", b.AMQP) // It holds up neither the next client nor the stop.
	must(t, err)
	defer silent.Close()

	for version, client := range map[byte]string{1: "198.51.100.7:4001", 2: "198.51.100.8:4002"} {
		conn, err := dialWith(b, header(t, version, client), "ada:x")
		must(t, err)
		channel, err := conn.Channel()
		must(t, err)
		body := strings.Repeat("x", 1<<20)
		publishConfirmed(t, channel, "orders", body)
		expectMessage(t, channel, "orders", body)
		if _, list := request(t, nil, "GET", "http://guest:guest@"+b.HTTP+"/api/connections", ""); !strings.Contains(list, client) {
			t.Errorf("no connection is from %s: %s", client, list)
		}
		must(t, conn.Close())
		if _, err := dialWith(b, header(t, version, client), "guest:guest"); err == nil {
			t.Errorf("guest logged in from %s, by way of a proxy on this machine", client)
		}
	}
	if _, err := dialWith(b, "PROXY TCP4 nonsense\r\n", "ada:x"); err == nil {
		t.Error("a malformed header was passed over")
	}
	b.Dial(t) // with no header
	must(t, b.Stop())
}

func TestAHeaderFromElsewhereIsRefused(t *testing.T) {
	b := startBehindProxy(t, "192.0.2.0/24")
	if _, err := dialWith(b, header(t, 1, "198.51.100.7:4001"), "ada:x"); err == nil {
		t.Error("AMQP took the header")
	}
	conn, err := net.Dial("tcp", b.HTTP)
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, header(t, 1, "198.51.100.7:4001")+"GET /healthz HTTP/1.0\r\n\r\n")
	must(t, err)
	if answer, _ := io.ReadAll(conn); strings.Contains(string(answer), "200 OK") {
		t.Errorf("HTTP took the header: %s", answer)
	}
}

func TestAProxyElsewhereCannotClaimThisMachine(t *testing.T) {
	proxy := tcpAddress("10.0.4.1:5000")
	for _, claimed := range []net.Addr{tcpAddress("127.0.0.1:1"), tcpAddress("[::1]:1"), tcpAddress("[::ffff:127.0.0.1]:1"), &net.UnixAddr{Name: "127.0.0.1:1"}} {
		if got := node.ClientAddress(proxy, claimed); got != proxy {
			t.Errorf("a claim of %v gives %v", claimed, got)
		}
	}
}
