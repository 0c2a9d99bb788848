package transfer

import (
	"context"
	"time"
)

const (
	// paceStep is how much is sent between two looks at the log.
	paceStep = 1 << 20
	// The log is busy if it has grown by busyRate bytes a second over the last busyWindow.
	busyRate   = 8 << 20
	busyWindow = 100 * time.Millisecond
	// pacedRate is the most bytes a second that a backup sends beside a busy log.
	pacedRate = 64 << 20
)

// A pacer lets a backup run at the disk's rate on a quiet broker, and leaves the disk and the processors to clients on a busy one.
type pacer struct {
	written func() int64 // by the log, ever

	unpaced     int
	lastStep    time.Time
	windowBegan time.Time
	atWindow    int64
	busy        bool
}

func newPacer(written func() int64) *pacer {
	now := time.Now()
	return &pacer{written: written, lastStep: now, windowBegan: now, atWindow: written()}
}

// wait returns when size more bytes may be sent.
func (p *pacer) wait(ctx context.Context, size int) error {
	p.unpaced += size
	if p.unpaced < paceStep {
		return ctx.Err()
	}
	if elapsed := time.Since(p.windowBegan); elapsed >= busyWindow {
		written := p.written()
		p.busy = float64(written-p.atWindow) >= busyRate*elapsed.Seconds()
		p.windowBegan, p.atWindow = time.Now(), written
	}
	if p.busy {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(p.lastStep.Add(time.Duration(p.unpaced) * time.Second / pacedRate))):
		}
	}
	p.unpaced, p.lastStep = 0, time.Now()
	return ctx.Err()
}
