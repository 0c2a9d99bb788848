package amqp

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

func TestAClientThatClosesMayHangUpFirst(t *testing.T) {
	for name, c := range map[string]struct {
		then func(s *testServer, c *client)
		want time.Duration
	}{
		"it does":          {func(_ *testServer, c *client) { c.conn.Close() }, 0},
		"it stays":         {func(*testServer, *client) {}, handshakeTimeout},
		"the broker stops": {func(s *testServer, _ *client) { s.Shutdown("shutdown") }, closeTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startServer(t)
				client, start := s.connect(t), time.Now()
				client.send(wire.AppendMethod(nil, 0, &wire.ConnectionClose{Code: wire.ReplySuccess}))
				if client.expect(t, wire.IDConnectionCloseOk); chans.Closed(client.ended) || len(s.open()) > 0 {
					t.Fatalf("the broker has hung up, or still lists %d connections", len(s.open()))
				}
				c.then(s, client)
				if <-client.ended; time.Since(start) != c.want {
					t.Fatalf("the connection ended after %v", time.Since(start))
				}
			})
		})
	}
}
