package node

import (
	"context"
	"io"
	"math"
	"net"
	"time"

	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/wire"
)

// This file is for feature level 1, at which the leader may run the first release. A follower then only
// relays its clients' bytes, and they are closed when the leader changes. It goes when that level does.

// serveRelayed serves a client whose bytes a follower relays. The context ends when that follower falls silent.
func (n *Node) serveRelayed(alive context.Context, conn *peer.Conn, hello peer.Hello) {
	defer context.AfterFunc(alive, conn.Abort)()
	client := amqpPeer(hello.Client, false)
	// A follower closes the connection in good order when its client leaves, and in no other case.
	client.Interrupted = func() bool { return conn.WasLost() || alive.Err() != nil || !n.replica.Reachable(hello.From) }
	n.amqp.Serve(quickCloseConn{conn.Conn}, client)
}

// A relay's buffers grow with the traffic, so that an idle client costs little.
const minRelayBuffer, maxRelayBuffer = 2 << 10, 128 << 10

// relay carries a client's connection to the leader until either has gone, or
// this node stops. If the leader has not closed it by then, the relay does.
func (n *Node) relay(client net.Conn, to route) {
	defer client.Close()
	n.relays.Add(1)
	defer n.relays.Add(-1)
	ctx, leaderEnded := context.WithCancel(context.Background())
	clientEnded := make(chan struct{})
	var open bool
	go func() {
		defer leaderEnded()
		open = copyFrames(client, to.remote)
		// If it is the client that has gone, the leader must learn that from an orderly
		// close, or it would take it for the loss of this node. That needs a moment.
		_ = to.remote.SetReadDeadline(time.Now().Add(n.linger()))
		_, _ = io.Copy(io.Discard, to.remote)
	}()
	go func() {
		defer close(clientEnded)
		// The leader may still be reading what the client sent last, and closes when it is done.
		copyBytes(to.remote, client)
		_ = to.remote.CloseWrite()
		// Closing with input unread would reset the connection, and the client might miss the reason.
		_, _ = io.Copy(io.Discard, client)
	}()
	n.awaitLeaderChange(ctx, to.leader)
	to.remote.Abort()
	_ = client.SetDeadline(time.Now().Add(n.linger())) // A closed connection fails the next step too.
	<-ctx.Done()

	reason := "this node has lost its connection to the leader"
	if n.ctx.Err() != nil {
		reason = "broker forced connection closure with reason 'shutdown'"
	}
	if open && to.remote.WasCut() && sendConnectionClose(client, reason) == nil {
		<-clientEnded
	}
}

// copyBytes copies until an error.
func copyBytes(to io.Writer, from io.Reader) {
	for buffer := make([]byte, minRelayBuffer); ; {
		size, readErr := from.Read(buffer)
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
		if size == len(buffer) && size < maxRelayBuffer {
			buffer = make([]byte, 4*size)
		}
	}
}

// copyFrames copies whole frames until an error, so that another frame can always
// follow. It reports whether the client still takes its connection to be open.
func copyFrames(client io.Writer, leader io.Reader) (open bool) {
	for buffer := make([]byte, 0, minRelayBuffer); ; {
		size, readErr := leader.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+size]
		var whole int
		whole, open = scanFrames(buffer, open)
		if whole > 0 {
			if _, err := client.Write(buffer[:whole]); err != nil {
				return false
			}
		}
		switch {
		case readErr != nil:
			return open
		case len(buffer) == cap(buffer) && (whole == 0 || cap(buffer) < maxRelayBuffer):
			buffer = append(make([]byte, 0, 4*cap(buffer)), buffer[whole:]...)
		case whole > 0:
			buffer = buffer[:copy(buffer, buffer[whole:])]
		}
	}
}

// scanFrames returns the size of the whole frames at the start of data, and whether the connection is open after them.
func scanFrames(data []byte, wasOpen bool) (whole int, open bool) {
	if string(data) == wire.ProtocolHeader { // This is the answer to a client of another protocol.
		return len(data), false
	}
	for open = wasOpen; ; {
		frame, size, err := wire.ParseFrame(data[whole:], math.MaxInt32)
		if err != nil {
			return len(data), false // It is for the client to complain.
		} else if whole+size > len(data) {
			return whole, open
		}
		whole += size
		if frame.Type == wire.FrameMethod && frame.Channel == 0 {
			id, _, _ := wire.ParseMethodID(frame.Payload)
			open = id == wire.IDConnectionOpenOk || open && id != wire.IDConnectionClose && id != wire.IDConnectionCloseOk
		}
	}
}
