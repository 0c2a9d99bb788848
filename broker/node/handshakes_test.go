package node_test

import (
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/test/testbroker"
)

// handshakeLines passes on the lines of a log that are about a TLS handshake.
type handshakeLines chan string

func (lines handshakeLines) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "TLS handshake") {
		lines <- string(line)
	}
	return len(line), nil
}

func TestAHealthCheckOfATLSPortIsLoggedOnlyForDebugging(t *testing.T) {
	lines := make(handshakeLines, 16)
	b := testbroker.Start(t, newIdentity(t, "broker").serve, func(c *node.Config) {
		c.Logger = slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	for _, protocol := range []node.Protocol{node.AMQPS, node.HTTPS} {
		expect := func(level string, client func(*net.TCPConn)) {
			t.Helper()
			conn, err := net.Dial("tcp", b.Addr(protocol))
			must(t, err)
			defer conn.Close()
			client(conn.(*net.TCPConn))
			if line := <-lines; !strings.Contains(line, "level="+level) {
				t.Errorf("%s should log this at %s: %s", protocol, level, line)
			}
		}
		expect("DEBUG", func(conn *net.TCPConn) { must(t, conn.Close()) })
		expect("DEBUG", func(conn *net.TCPConn) {
			must(t, conn.SetLinger(0))
			must(t, conn.Close())
		})
		expect("INFO", func(conn *net.TCPConn) {
			if tls.Client(conn, &tls.Config{ServerName: "another"}).HandshakeContext(t.Context()) == nil {
				t.Error("the client trusted the broker")
			}
		})
	}
}
