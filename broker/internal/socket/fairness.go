package socket

import (
	"os"
	"sync"
	"time"
)

// Go looks for ready sockets when a processor has nothing to do, and otherwise only every 10 ms. A connection that
// is never short of data never waits, so a few of those would add that much to each request of every other client.
// They therefore see to it that the poller runs: they make a pipe readable, and wait if its reader is slow to wake.
const (
	// busyRead is the size of a read after which there is probably more.
	busyRead     = 32 << 10
	pollInterval = 250 * time.Microsecond
)

type pollWatch struct {
	pipe *os.File

	mu      sync.Mutex
	polled  sync.Cond
	askedAt time.Time
	// These count the bytes that have been written to the pipe, and read from it.
	asked, answered uint64
}

// watch is nil if there was no file descriptor to spare.
var watch = sync.OnceValue(func() *pollWatch {
	in, out, err := os.Pipe()
	if err != nil {
		return nil
	}
	w := &pollWatch{pipe: out}
	w.polled.L = &w.mu
	go w.answer(in)
	return w
})

func (w *pollWatch) answer(in *os.File) {
	for one := make([]byte, 1); ; {
		_, _ = in.Read(one) // The pipe is never closed.
		w.mu.Lock()
		w.answered++
		w.mu.Unlock()
		w.polled.Broadcast()
	}
}

// letOthersIn waits for the poller, if that has not run lately.
func letOthersIn() {
	w := watch()
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch asked := w.asked; {
	case time.Since(w.askedAt) < pollInterval:
	case w.answered == asked:
		if _, err := w.pipe.WriteString("?"); err == nil {
			w.askedAt = time.Now()
			w.asked++
		}
	default:
		for w.answered < asked {
			w.polled.Wait()
		}
	}
}
