package testbroker

import (
	"sync"
	"testing"
)

const logTail = 8 << 10

// log keeps the end of a broker's output, and shows it if the test fails.
type log struct {
	mu   sync.Mutex
	text []byte
}

func newLog(tb testing.TB) *log {
	l := new(log)
	tb.Cleanup(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if tb.Failed() {
			tb.Logf("the broker's log ends:\n%s", l.text)
		}
	})
	return l
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	l.text = l.text[max(0, len(l.text)-logTail):]
	return len(p), nil
}
