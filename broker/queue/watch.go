package queue

// Watch times the pauses of a stream's consumer, by the same rule as those of a queue's.
type Watch struct{ stall stall }

// Settled notes that the consumer has settled a delivery.
func (w *Watch) Settled() { w.stall.moved = true }

// StuckFor is how many milliseconds the consumer has been stuck, or 0. It must be asked every few seconds to be of use.
func (w *Watch) StuckFor(now int64, holding bool) int64 { return w.stall.stuckFor(now, holding) }
