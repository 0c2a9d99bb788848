package amqp

import (
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/lonehost"
)

type testServer struct {
	*Server
	log    *heldlog.Log
	broker *core.Broker
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echo answers a control call with its request.
type echo struct{}

func (echo) Call(_ *core.Login, _ string, request []byte) []byte { return request }

func startServer(tb testing.TB, options ...func(*core.Config)) *testServer {
	log := heldlog.New(tb)
	config := core.Config{Log: log, Scratch: heldlog.NewScratch(tb)}
	for _, option := range options {
		option(&config)
	}
	broker := must(core.Open(config))
	member := session.NewMember(broker.MemoryLimit())
	server := NewServer(member, Config{Spool: SpoolConfig{
		Dir: tb.TempDir(), Room: func() int64 { return 1 << 40 }, CheckFile: func(syscall.Conn) error { return nil },
	}})
	stop := lonehost.Link(member, broker, echo{})
	tb.Cleanup(func() {
		server.Shutdown("the test is over")
		stop()
	})
	return &testServer{server, log, broker}
}

// frames is what a client sends.
type frames []byte

func (f frames) method(m wire.Method) frames { return wire.AppendMethod(f, 1, m) }

func (f frames) publish(exchange, key string, properties wire.Properties, body []byte) frames {
	arguments := append(append([]byte("\x00\x3c\x00\x28\x00\x00"), wire.NewAddress(exchange, key)...), 0)
	f = wire.AppendContentHeader(wire.AppendFrame(f, wire.FrameMethod, 1, arguments), 1, len(body), properties)
	return wire.AppendFrame(f, wire.FrameBody, 1, body)
}

func (f frames) settle(id wire.MethodID, tag uint64, flag bool) frames {
	return wire.AppendConfirm(f, 1, id, tag, flag)
}

var persistent = wire.NoProperties.With(wire.DeliveryMode, []byte{wire.Persistent})

// opening is a handshake as guest, and channel 1.
func opening() frames {
	f := wire.AppendMethod([]byte(wire.ProtocolHeader), 0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"})
	f = wire.AppendMethod(f, 0, &wire.ConnectionTuneOk{})
	return frames(wire.AppendMethod(f, 0, &wire.ConnectionOpen{VirtualHost: "/"})).method(&wire.ChannelOpen{})
}

// client passes on the id of each method that it receives.
type client struct {
	conn     net.Conn
	methods  chan wire.MethodID
	outgoing chan frames
	ended    chan struct{}
}

func (s *testServer) connect(tb testing.TB) *client { return s.connectAs(tb, Peer{Loopback: true}) }

func (s *testServer) connectAs(tb testing.TB, peer Peer) *client {
	near, far := net.Pipe()
	c := &client{near, make(chan wire.MethodID, 4096), make(chan frames, 16), make(chan struct{})}
	go func() {
		s.Serve(far, peer)
		close(c.ended)
	}()
	go c.receive()
	go func() {
		for f := range c.outgoing {
			_, _ = near.Write(f)
		}
	}()
	tb.Cleanup(func() {
		close(c.outgoing)
		near.Close()
	})
	c.send(opening())
	c.await(tb, wire.IDChannelOpenOk)
	return c
}

// connectDeaf sends frames as a client that reads only the handshake.
func (s *testServer) connectDeaf(f frames) net.Conn {
	near, far := net.Pipe()
	go s.Serve(far, Peer{Loopback: true})
	go func() { _, _ = near.Write(f) }()
	for range 2 { // connection.start and connection.tune
		must(near.Read(make([]byte, frameMax)))
	}
	synctest.Wait()
	return near
}

func (c *client) receive() {
	defer close(c.methods)
	buffer := make([]byte, 2*frameMax)
	for end := 0; ; {
		n, err := c.conn.Read(buffer[end:])
		if err != nil {
			return
		}
		data := buffer[:end+n]
		for frame, size, _ := wire.ParseFrame(data, frameMax); size <= len(data); frame, size, _ = wire.ParseFrame(data, frameMax) {
			if id, _, _ := wire.ParseMethodID(frame.Payload[:len(frame.Payload):len(frame.Payload)]); frame.Type == wire.FrameMethod {
				c.methods <- id
			}
			data = data[size:]
		}
		end = copy(buffer, data)
	}
}

func (c *client) send(f frames) { c.outgoing <- f }

// await skips to the next method of that kind.
func (c *client) await(tb testing.TB, want wire.MethodID) {
	for id := range c.methods {
		if id == want {
			return
		}
	}
	tb.Fatalf("%v before method %d/%d", io.EOF, want>>16, want&0xFFFF)
}

func (c *client) call(tb testing.TB, m wire.Method, answer wire.MethodID) {
	c.send(frames(nil).method(m))
	c.await(tb, answer)
}
