package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (*Conn, *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	peer, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { peer.Close(); conn.Close() })
	return Wrap(conn).(*Conn), peer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPartsOfAnySizeArriveInOrder(t *testing.T) {
	conn, peer := pair(t)
	random := rand.NewChaCha8([32]byte{1})
	var parts [][]byte
	for i := range 2000 {
		parts = append(parts, make([]byte, []int{0, 1, 700, 9000}[random.Uint64()%4]+i/1999*(3<<20)))
		_, _ = random.Read(parts[i])
	}
	want := slices.Concat(parts...)
	go func() {
		_, _ = io.Copy(peer, peer)
		peer.Close()
	}()
	go func() {
		if n, err := conn.WriteParts(parts); n != len(want) || err != nil {
			t.Errorf("wrote %d of %d bytes: %v", n, len(want), err)
		}
		_ = conn.CloseWrite()
	}()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%d of %d bytes came back, or not the same: %v", len(got), len(want), err)
	}
}

func TestTryWriteStopsAtAFullSocket(t *testing.T) {
	conn, peer := pair(t)
	data := make([]byte, 64<<20)
	taken := conn.TryWrite(data)
	must(t, conn.Close())
	if got, err := io.Copy(io.Discard, peer); err != nil || got != int64(taken) || taken == 0 || taken == len(data) {
		t.Fatalf("it took %d of %d bytes, and %d arrived: %v", taken, len(data), got, err)
	}
}

func TestErrorsAreThoseOfTheNetPackage(t *testing.T) {
	for want, cause := range map[error]func(conn *Conn, peer *net.TCPConn) error{
		io.EOF:                 func(_ *Conn, peer *net.TCPConn) error { return peer.Close() },
		syscall.ECONNRESET:     func(_ *Conn, peer *net.TCPConn) error { return errors.Join(peer.SetLinger(0), peer.Close()) },
		net.ErrClosed:          func(conn *Conn, _ *net.TCPConn) error { return conn.Close() },
		os.ErrDeadlineExceeded: func(conn *Conn, _ *net.TCPConn) error { return conn.SetDeadline(time.Now()) },
	} {
		conn, peer := pair(t)
		failed := make(chan error)
		go func() {
			_, err := conn.Read(make([]byte, 1))
			failed <- err
		}()
		must(t, cause(conn, peer))
		err := <-failed
		if op, ok := errors.AsType[*net.OpError](err); !errors.Is(err, want) || ok == errors.Is(want, io.EOF) || ok && op.Op != "read" {
			t.Errorf("got %#v, want %v", err, want)
		}
	}
}
