package socket

import (
	"errors"
	"io"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/test/poll"
)

func TestWhatWaitsToBeSentKeepsToItsShare(t *testing.T) {
	conn, peer := pair(t)
	memory := Memory{Size: 64 << 10}
	memory.Join(conn)
	data := make([]byte, 8<<20)
	taken := conn.TryWrite(data)
	if _, unsent := conn.Buffered(); unsent == 0 || unsent > 2*memory.Size {
		t.Errorf("the kernel holds %d bytes", unsent)
	}

	go func() {
		_, _ = conn.Write(data[taken:])
		_ = conn.CloseWrite()
	}()
	if got, err := io.Copy(io.Discard, peer); err != nil || got != int64(len(data)) {
		t.Errorf("%d of %d bytes arrived: %v", got, len(data), err)
	}
}

func receiveBufferOf(t *testing.T, conn *Conn) (size int) {
	t.Helper()
	must(t, conn.raw.Control(func(fd uintptr) { size = receiveBuffer(fd) }))
	return size
}

func TestAReceiveBufferThatOutgrewItsShareIsCutBack(t *testing.T) {
	conn, peer := pair(t)
	must(t, conn.SetReadBuffer(UsualReceiveBuffer)) // The kernel doubles it.
	memory := Memory{Size: UsualReceiveBuffer}
	memory.Join(conn)
	go func() {
		_, _ = peer.Write(make([]byte, 4*UsualReceiveBuffer))
		peer.Close()
	}()
	_, err := io.ReadAll(conn)
	must(t, err)
	if size := receiveBufferOf(t, conn); size != UsualReceiveBuffer {
		t.Errorf("it has %d bytes", size)
	}
	if memory.Leave(conn); memory.Sockets() != 0 || memory.grown.Load() != 0 {
		t.Errorf("%d sockets are left, and %d grown", memory.Sockets(), memory.grown.Load())
	}
}

func TestAShrunkReceiveBufferIsRestoredWithItsWindow(t *testing.T) {
	conn, peer := pair(t)
	conn.ShrinkReceiveBuffer()
	shrunk := receiveBufferOf(t, conn)
	// The kernel narrows the window when data arrives.
	_, err := peer.Write(make([]byte, 4<<10))
	must(t, err)
	_, err = io.ReadFull(conn, make([]byte, 4<<10))
	must(t, err)
	conn.RestoreReceiveBuffer()
	if restored := receiveBufferOf(t, conn); shrunk != ShrunkReceiveBuffer || restored != UsualReceiveBuffer {
		t.Errorf("it had %d bytes, and then %d", shrunk, restored)
	}
	must(t, conn.raw.Control(func(fd uintptr) {
		if window, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_WINDOW_CLAMP); err != nil || window < UsualReceiveBuffer/2 {
			t.Errorf("its window is at most %d bytes: %v", window, err)
		}
	}))
}

func TestAResetFreesWhatIsUnreadAndTellsThePeer(t *testing.T) {
	conn, peer := pair(t)
	_, err := peer.Write(make([]byte, 10<<10))
	must(t, err)
	unread := func() int64 { n, _ := conn.Buffered(); return n }
	poll.Until(t, "the bytes to arrive", func() bool { return unread() >= 10<<10 })
	conn.Reset()
	if _, err := peer.Read(make([]byte, 1)); unread() != 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("%d bytes are unread, and the peer was told: %v", unread(), err)
	}
}
