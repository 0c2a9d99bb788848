// Package coalesce reads a socket in fewer and larger pieces, while its peer sends a steady stream of small ones.
//
// Stock clients write each message and each acknowledgement by itself. Waking up for every one costs more than
// handling it, so the kernel is asked to wake the reader only when several have gathered, as network cards do.
package coalesce

import (
	"syscall"
	"time"

	"github.com/warren-mq/warren/broker/internal/socket"
)

const (
	// Clients send in bursts, so the rate is taken over several. The clock is read once in sampleReads.
	sampleTime  = 25 * time.Millisecond
	sampleReads = 16
	// A read waits for what arrives in gatherTime at that rate, and for maxWait if the peer stops sending.
	gatherTime = time.Millisecond
	maxWait    = 2 * time.Millisecond
	// maxLowWater is small enough to leave the socket's buffer and window as they are.
	maxLowWater = 48 << 10
	// The rate is taken afresh after runTime.
	runTime = time.Second
	// A peer that falls this far behind its rate, less a fifth, may be waiting for answers.
	// If it does so within steadyTime it is left alone, ever longer.
	maxLag                 = 5 * time.Millisecond
	steadyTime             = 100 * time.Millisecond
	minBackoff, maxBackoff = 25 * time.Millisecond, 5 * time.Second
)

// Reader reads one socket. It adds at most maxWait to a read, and nothing below some thousands of messages a second.
type Reader struct {
	conn   *socket.Conn
	socket syscall.RawConn
	timer  *time.Timer

	// The sample, or the run of coalesced reads, that is under way.
	since        time.Time
	reads, bytes int
	// expected is the bytes in gatherTime that the last sample found, or 0 unless it coalesces.
	expected int
	backoff  time.Duration
}

// NewReader does not take over the connection: its deadlines and Close apply as before.
func NewReader(conn *socket.Conn) *Reader {
	r := &Reader{conn: conn}
	r.socket, _ = conn.SyscallConn() // It fails only for a nil connection.
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	late := r.expected > 0 && !r.await()
	n, err := r.conn.Read(p)
	r.reads++
	r.bytes += n
	if r.expected > 0 {
		r.review(late)
	} else if r.reads%sampleReads == 0 {
		r.consider()
	}
	return n, err
}

// consider ends a sample that is long enough, and starts to coalesce if that would save many small reads, or some large ones.
func (r *Reader) consider() {
	elapsed := time.Since(r.since)
	if elapsed < 0 {
		r.reads, r.bytes = 0, 0
	}
	if elapsed < sampleTime {
		return
	}
	usual, rate := r.bytes/r.reads, int(time.Duration(r.bytes)*gatherTime/elapsed)
	r.since, r.reads, r.bytes = time.Now(), 0, 0
	lowWater := min(rate, maxLowWater)
	worthwhile := lowWater > 5*usual || lowWater > 2*usual && lowWater > maxLowWater/2
	if worthwhile && supported {
		r.start(rate)
	}
}

func (r *Reader) start(rate int) {
	if r.timer == nil {
		r.timer = time.AfterFunc(time.Hour, func() { r.setLowWater(1) })
		r.timer.Stop()
	}
	r.since, r.expected = time.Now(), rate
	r.setLowWater(min(rate, maxLowWater))
}

// await reports whether the socket reached its mark in time. Either way it has something to read by then, or has ended.
func (r *Reader) await() bool {
	r.timer.Reset(maxWait)
	err := r.socket.Read(readable)
	return r.timer.Stop() && err == nil
}

// review ends a run that is over, or that may be holding the peer up.
func (r *Reader) review(late bool) {
	elapsed := time.Since(r.since)
	lag := elapsed*4/5 - gatherTime*time.Duration(r.bytes)/time.Duration(r.expected)
	if elapsed < runTime && lag < maxLag {
		if late {
			r.setLowWater(min(r.expected, maxLowWater))
		}
		return
	}
	r.setLowWater(1)
	if elapsed-lag > steadyTime {
		r.backoff = 0
	} else {
		r.backoff = min(max(3*r.backoff, minBackoff), maxBackoff)
	}
	r.since, r.expected, r.reads, r.bytes = time.Now().Add(r.backoff), 0, 0, 0
}

func (r *Reader) setLowWater(bytes int) {
	// If it fails the socket is closed, which the next read reports.
	_ = r.socket.Control(func(fd uintptr) { setLowWater(fd, bytes) })
}
