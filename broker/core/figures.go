package core

import "github.com/warren-mq/warren/broker/journal"

// The key under which the counters and charts that people see are left for the next leader. It came with feature level 2.
const (
	figuresPrefix = "figures/"
	figuresKey    = figuresPrefix + "all"
)

// canLogExtras reports whether what the broker could do without may be logged.
func (b *Broker) canLogExtras() bool {
	return b.log.Level() >= journal.Level2 && !b.budget.DiskExhausted()
}

// TakeFigures returns, once, what the last leader gave to SaveFigures, or nil. The function is called before a planned handover.
func (b *Broker) TakeFigures(save func()) []byte {
	b.saveFigures.Store(&save)
	figures := b.figures
	b.figures = nil
	return figures
}

// SaveFigures leaves a value for the next leader, if the feature level and the disk allow.
func (b *Broker) SaveFigures(value []byte) {
	if b.canLogExtras() {
		b.log.Begin().Set(figuresKey, value)
		b.log.End()
	}
}
