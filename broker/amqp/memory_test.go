package amqp

import (
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/wire"
)

// anySocket takes all that it is given, and like a real one leaves the list of parts as it is.
type anySocket struct{ bareSocket }

func (anySocket) WriteParts([][]byte) (int, error) { return 0, nil }

func TestAWriterKeepsNoBodyThatItHasSent(t *testing.T) {
	w := &writer{c: new(connection), socket: anySocket{}, parts: [][]byte{make([]byte, 1<<20)}}
	body := weak.Make(&w.parts[0][0])
	if err := w.write(); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if body.Value() != nil {
		t.Error("the body is still in memory")
	}
	runtime.KeepAlive(w)
}

func TestAClientIsChargedForUnusualProperties(t *testing.T) {
	var client clientInfo
	for i := range 1000 {
		if i == 10 && client.memory() != budget.ConnectionSize {
			t.Errorf("with ten properties it is charged %d bytes", client.memory())
		}
		client.properties = append(client.properties, wire.Field{Name: strconv.Itoa(i), Value: wire.String("value")})
	}
	if client.memory() < 2*budget.ConnectionSize {
		t.Errorf("with a thousand properties it is charged %d bytes", client.memory())
	}
}

func TestATLSConnectionIsChargedOnceItSendsLargeRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		all := s.member.Budget()
		used := func() int64 {
			synctest.Wait()
			return all.Used(budget.Connections) + all.Used(budget.State)
		}
		small, large := frames(nil).publish("", "q", wire.NoProperties, []byte("m")), frames(nil).publish("", "q", wire.NoProperties, make([]byte, 16<<10))
		s.connect(t).send(large) // The first miss on an exchange is remembered, and charged.
		empty := used()
		connect := func() *client { return s.connectAs(t, Peer{Loopback: true, TLS: true}) }
		plain, first, second, third := s.connect(t), connect(), connect(), connect()
		expect := func(c *client, f frames, want int64) {
			t.Helper()
			before := used()
			c.send(f)
			if charged := used() - before; charged != want {
				t.Fatalf("it was charged %d bytes, not %d", charged, want)
			}
		}
		expect(plain, large, 0)
		expect(first, small, 0)
		expect(first, slices.Concat(large, large), tlsBuffers)

		account := s.open()[0].account
		connections := account.Room(budget.Connections)
		account.Charge(budget.Connections, connections)
		expect(second, large, tlsBuffers)
		if account.Room(budget.Connections) < 0 {
			t.Error("it took what is kept for the connections of other virtual hosts")
		}
		state := account.Room(budget.State) - tlsBuffers
		account.Charge(budget.State, state)
		third.send(large)
		third.await(t, wire.IDConnectionClose)

		account.Charge(budget.Connections, -connections)
		account.Charge(budget.State, -state)
		for _, c := range []*client{plain, first, second, third} {
			c.conn.Close()
			<-c.ended
		}
		if left := used() - empty; left != 0 {
			t.Errorf("%d bytes are still counted", left)
		}
	})
}
