package target

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// delayTo listens on a new address, and carries each connection to target with a delay in each direction.
// It stands in for netem, which needs root and a kernel module.
func delayTo(target string, delay time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			callee, err := net.Dial("tcp", target)
			if err != nil {
				caller.Close()
				continue
			}
			go carry(callee, caller, delay)
			go carry(caller, callee, delay)
		}
	}()
	return listener, nil
}

// A packet is what one read brought, and when it is to be passed on.
type packet struct {
	data []byte
	due  time.Time
}

// carry copies until either end fails. It goes on reading while earlier packets wait.
func carry(to io.WriteCloser, from io.Reader, delay time.Duration) {
	const buffers, bufferSize = 64, 256 << 10
	packets, free := make(chan packet, buffers), make(chan []byte, buffers)
	go func() {
		defer to.Close()
		for p := range packets {
			// Go's own timers are a millisecond late on an idle machine.
			for time.Until(p.due) > 0 {
				_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(time.Until(p.due)))), nil) // The loop makes up for an interruption.
			}
			_, _ = to.Write(p.data) // The other direction notices a failure, and closes from.
			free <- p.data[:bufferSize]
		}
	}()
	defer close(packets)
	for made := 0; ; {
		if len(free) == 0 && made < buffers {
			free <- make([]byte, bufferSize)
			made++
		}
		buffer := <-free
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{buffer[:n], time.Now().Add(delay)}
	}
}
