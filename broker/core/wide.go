package core

import "time"

// A message that reaches many queues costs the broker far more than it cost its publisher.
// Batches of those need a slot, of which there is one for each core. However many publishers send them, the
// rest then wait with no lock and no batch, and other clients are served in between.

const (
	// maxBatchSize ends a batch early, which matters with large messages or a wide fanout.
	maxBatchSize = 2 << 20
	// wideCopies is how many copies, beyond one for each message, make a batch wide.
	wideCopies = 2048
)

// Wide reports whether the batch needs a slot in order to grow.
func (b *Batch) Wide() bool { return b.copies-len(b.publications) > wideCopies }

// Full reports whether the batch must be committed before more is added.
func (b *Batch) Full() bool {
	if b.Wide() && !b.hasSlot {
		select {
		case b.broker.wideSlots <- struct{}{}:
			b.hasSlot = true
		default:
			return true
		}
	}
	return b.mustEnd()
}

// mustEnd reports whether the batch is large, or has had its turn while a change of the topology waits.
func (b *Batch) mustEnd() bool {
	return b.bytes > maxBatchSize || b.held != nil && b.held.awaited.Load() > 0 && b.turnIsOver()
}

// turnIsOver starts the turn at its first call. With no turn, a run of changes would let only one message by between each two.
func (b *Batch) turnIsOver() bool {
	if b.awaitedAt.IsZero() {
		b.awaitedAt = time.Now()
	}
	return time.Since(b.awaitedAt) >= topologyTurn
}

// AwaitSlot returns an empty batch that has a slot until it is closed. No lock may be held.
func (b *Broker) AwaitSlot() *Batch {
	b.wideSlots <- struct{}{}
	batch := b.NewBatch()
	batch.hasSlot = true
	return batch
}

func (b *Batch) freeSlot() {
	if b.hasSlot {
		<-b.broker.wideSlots
		b.hasSlot = false
	}
}
