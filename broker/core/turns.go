package core

// A message that reaches many queues costs the broker far more than it cost its publisher.
// Batches of those take turns, one for each core. However many publishers send them, the
// rest then wait with no lock and no batch, and other clients are served in between.

const (
	// maxBatchSize ends a batch early, which matters with large messages or a wide fanout.
	maxBatchSize = 2 << 20
	// wideCopies is how many copies, beyond one for each message, make a batch wide.
	wideCopies = 2048
)

// Wide reports whether the batch needs a turn in order to grow.
func (b *Batch) Wide() bool { return b.copies-len(b.publications) > wideCopies }

// Full reports whether the batch must be committed before more is added.
func (b *Batch) Full() bool {
	if b.Wide() && !b.hasTurn {
		select {
		case b.broker.turns <- struct{}{}:
			b.hasTurn = true
		default:
			return true
		}
	}
	return b.bytes > maxBatchSize
}

// AwaitTurn returns an empty batch that has a turn until it is closed. No lock may be held.
func (b *Broker) AwaitTurn() *Batch {
	b.turns <- struct{}{}
	batch := b.NewBatch()
	batch.hasTurn = true
	return batch
}

func (b *Batch) endTurn() {
	if b.hasTurn {
		<-b.broker.turns
		b.hasTurn = false
	}
}
