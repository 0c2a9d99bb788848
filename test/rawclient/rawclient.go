// Package rawclient is an AMQP client that hides nothing and checks nothing
// that it sends, for tests that need exact frames or must break the rules.
// It has no goroutine: nothing is read or answered unless the test does it.
package rawclient

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/wire"
)

// patience bounds every read and write. It is generous because only a failing test waits it out.
const patience = 45 * time.Second

// Conn is a connection. Its methods end the test on any surprise.
type Conn struct {
	net.Conn
	t        testing.TB
	in       *bufio.Reader
	frameMax int
	// LargestFrame is the size of the largest frame received, overhead included.
	LargestFrame int
}

// Connect opens a socket and says nothing.
func Connect(t testing.TB, address string) *Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return &Conn{Conn: socket, t: t, in: bufio.NewReader(socket), frameMax: wire.MinFrameMax}
}

// Options is what the client says in the handshake.
type Options struct {
	Login wire.ConnectionStartOk
	Tune  wire.ConnectionTuneOk
	VHost string
}

// Guest is the handshake of an ordinary client with no heartbeats.
func Guest(vhost string) Options {
	capabilities := wire.Table{}.With("authentication_failure_close", wire.Bool(true)).With("consumer_cancel_notify", wire.Bool(true))
	return Options{
		Login: wire.ConnectionStartOk{
			ClientProperties: wire.Table{}.With("capabilities", wire.Nested(capabilities)),
			Mechanism:        "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US",
		},
		Tune:  wire.ConnectionTuneOk{ChannelMax: 2047, FrameMax: 131072},
		VHost: vhost,
	}
}

// Dial connects, logs in and opens channel 1.
func Dial(t testing.TB, address string, options Options) *Conn {
	t.Helper()
	c := Connect(t, address)
	c.Handshake(options)
	c.Expect(&wire.ConnectionOpenOk{})
	c.Call(1, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	return c
}

// Greet sends the protocol header and returns the answer.
func (c *Conn) Greet() (start wire.ConnectionStart) {
	c.t.Helper()
	c.SendBytes([]byte(wire.ProtocolHeader))
	c.Expect(&start)
	return start
}

// Handshake goes as far as sending connection.open.
func (c *Conn) Handshake(options Options) {
	c.t.Helper()
	c.Greet()
	c.Call(0, &options.Login, &wire.ConnectionTune{})
	c.SendBytes(wire.AppendMethod(wire.AppendMethod(nil, 0, &options.Tune), 0, &wire.ConnectionOpen{VirtualHost: options.VHost}))
	c.frameMax = max(c.frameMax, int(options.Tune.FrameMax))
}

// SendBytes writes anything.
func (c *Conn) SendBytes(data ...[]byte) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(patience))
	if _, err := c.Write(slices.Concat(data...)); err != nil {
		c.t.Fatal(err)
	}
}

// Send writes a method.
func (c *Conn) Send(channel uint16, m wire.Method) {
	c.t.Helper()
	c.SendBytes(wire.AppendMethod(nil, channel, m))
}

// Call sends a method and reads its reply, which must come next.
func (c *Conn) Call(channel uint16, request, reply wire.Method) {
	c.t.Helper()
	c.Send(channel, request)
	c.Expect(reply)
}

// MethodFrame is a method frame with any id and arguments.
func MethodFrame(channel uint16, id wire.MethodID, arguments ...[]byte) []byte {
	payload := append(binary.BigEndian.AppendUint32(nil, uint32(id)), slices.Concat(arguments...)...)
	return wire.AppendFrame(nil, wire.FrameMethod, channel, payload)
}

func flags(bits ...bool) []byte {
	var packed byte
	for i, set := range bits {
		if set {
			packed |= 1 << i
		}
	}
	return []byte{packed}
}

// PublishFrame is basic.publish without its content.
func PublishFrame(channel uint16, p wire.Publish) []byte {
	return MethodFrame(channel, wire.IDBasicPublish, []byte{0, 0}, p.Address, flags(p.Mandatory, p.Immediate))
}

// Publish sends a whole message.
func (c *Conn) Publish(channel uint16, p wire.Publish, properties wire.Properties, body []byte) {
	c.t.Helper()
	data := wire.AppendContentHeader(PublishFrame(channel, p), channel, len(body), properties)
	for part := range slices.Chunk(body, c.frameMax-wire.FrameOverhead) {
		data = wire.AppendFrame(data, wire.FrameBody, channel, part)
	}
	c.SendBytes(data)
}

// Settle sends basic.ack, basic.nack or basic.reject.
func (c *Conn) Settle(channel uint16, s wire.Settlement) {
	c.t.Helper()
	bits := flags(s.Multiple, s.Requeue)
	if s.Method == wire.IDBasicReject {
		bits = flags(s.Requeue)
	}
	c.SendBytes(MethodFrame(channel, s.Method, binary.BigEndian.AppendUint64(nil, s.Tag), bits))
}

// NextFrame reads one frame, heartbeats included.
func (c *Conn) NextFrame() wire.Frame {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	var data []byte
	for {
		frame, size, err := wire.ParseFrame(data, 1<<20)
		if err == nil && size == len(data) {
			c.LargestFrame = max(c.LargestFrame, size)
			return frame
		}
		if err == nil {
			more := make([]byte, size-len(data))
			_, err = io.ReadFull(c.in, more)
			data = append(data, more...)
		}
		if err != nil {
			c.t.Fatalf("reading a frame: %v", err)
		}
	}
}

// Command is a method with its content, if it has any.
type Command struct {
	Channel    uint16
	ID         wire.MethodID
	Arguments  []byte
	Properties wire.Properties
	Body       []byte
}

func (c Command) String() string {
	return fmt.Sprintf("method %d/%d on channel %d: %q", c.ID>>16, c.ID&0xFFFF, c.Channel, c.Arguments)
}

// Next reads one command, passing over heartbeats.
func (c *Conn) Next() Command {
	c.t.Helper()
	frame := c.nextOfType(wire.FrameMethod)
	id, arguments, err := wire.ParseMethodID(frame.Payload)
	command := Command{Channel: frame.Channel, ID: id, Arguments: arguments}
	if id == wire.IDBasicDeliver || id == wire.IDBasicGetOk || id == wire.IDBasicReturn {
		var size uint64
		size, command.Properties, err = wire.ParseContentHeader(c.nextOfType(wire.FrameHeader).Payload)
		for uint64(len(command.Body)) < size {
			command.Body = append(command.Body, c.nextOfType(wire.FrameBody).Payload...)
		}
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return command
}

func (c *Conn) nextOfType(want wire.FrameType) wire.Frame {
	c.t.Helper()
	for {
		switch frame := c.NextFrame(); frame.Type {
		case want:
			return frame
		case wire.FrameHeartbeat:
		default:
			c.t.Fatalf("got a frame of type %d, want %d", frame.Type, want)
		}
	}
}

// ExpectID reads the next command, which must be this method.
func (c *Conn) ExpectID(id wire.MethodID) Command {
	c.t.Helper()
	command := c.Next()
	if command.ID != id {
		c.t.Fatalf("got %v, want method %d/%d", command, id>>16, id&0xFFFF)
	}
	return command
}

// Expect reads the next command into m, whose type it must have.
func (c *Conn) Expect(m wire.Method) Command {
	c.t.Helper()
	command := c.ExpectID(m.ID())
	if err := wire.Decode(command.Arguments, m); err != nil {
		c.t.Fatal(err)
	}
	return command
}

// AwaitHangup returns what the broker still sends before it closes the socket.
func (c *Conn) AwaitHangup() []byte {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	rest, err := io.ReadAll(c.in)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the broker kept the socket open, after sending %q", rest)
	}
	return rest
}
