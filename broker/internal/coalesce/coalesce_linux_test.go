package coalesce

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/internal/socket"
)

// coalescing returns a reader that waits for far more than the tests send, and its peer.
func coalescing(t *testing.T) (*Reader, *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	peer, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	conn, err := listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { peer.Close(); conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	r := NewReader(socket.Wrap(conn).(*socket.Conn))
	r.start(maxLowWater)
	return r, peer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPeerThatAwaitsEachAnswerIsHeardAndThenLeftAlone(t *testing.T) {
	r, peer := coalescing(t)
	for i := range byte(20) {
		_, err := peer.Write([]byte{i})
		must(t, err)
		got := make([]byte, 1)
		if _, err := r.Read(got); err != nil || got[0] != i {
			t.Fatalf("read %v, %v, not %d", got, err, i)
		}
	}
	if r.expected != 0 {
		t.Error("it still coalesces")
	}
}

func TestAStreamArrivesWholeUpToItsEnd(t *testing.T) {
	r, peer := coalescing(t)
	var sent []byte
	for i := range 200_000 {
		sent = append(sent, byte(i), byte(i>>8), byte(i>>16))
	}
	go func() {
		defer peer.Close()
		_, _ = io.CopyBuffer(struct{ io.Writer }{peer}, struct{ io.Reader }{bytes.NewReader(sent)}, make([]byte, 37))
	}()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes arrived: %v", len(got), len(sent), err)
	}
}

func TestAWaitEndsWithTheConnection(t *testing.T) {
	for name, end := range map[string]func(r *Reader, peer *net.TCPConn) error{
		"reset":    func(_ *Reader, peer *net.TCPConn) error { return errors.Join(peer.SetLinger(0), peer.Close()) },
		"closed":   func(r *Reader, _ *net.TCPConn) error { return r.conn.Close() },
		"deadline": func(r *Reader, _ *net.TCPConn) error { return r.conn.SetDeadline(time.Now()) },
	} {
		r, peer := coalescing(t)
		must(t, end(r, peer))
		if _, err := r.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) != (name == "deadline") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
