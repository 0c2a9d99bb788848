package budget

import (
	"sync/atomic"
	"time"
)

// A member's clients outlast any one leadership, and so have a budget of their own. While the member
// leads, that budget is paired with the broker's: each then counts what the other holds, and
// the clients' accounts have the broker's alarms. A budget for clients is never Run.

// Pair joins a budget for clients to a broker's.
func (b *Budget) Pair(broker *Budget) {
	b.partner.Store(broker)
	broker.partner.Store(b)
}

// Pair joins an account for clients to the broker's account of the same virtual host.
func (a *Account) Pair(broker *Account) {
	a.partner.Store(broker)
	a.borrowsAlarm.Store(true)
	a.SetAlarm(nil)
	broker.partner.Store(a)
}

// Unpair is the reverse of Pair, for the budget and all its accounts. Their alarms stay until the next
// leader has had its say, or every change of leader would let blocked publishers go on for a moment.
func (b *Budget) Unpair() {
	if broker := b.partner.Swap(nil); broker != nil {
		broker.partner.Store(nil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for a := range b.accounts {
		if alarm := a.Alarm(); alarm != nil {
			replaceAlarm(&a.alarm, alarm.Reasons)
		}
		a.borrowsAlarm.Store(false)
		if broker := a.partner.Swap(nil); broker != nil {
			broker.Close()
		}
	}
}

// SetAlarm gives an account for clients the alarm that it has on another member. No reasons is no alarm.
func (a *Account) SetAlarm(reasons []string) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	replaceAlarm(&a.alarm, reasons)
}

// Wait charges the account, waiting for room if need be, and calls idle each second meanwhile.
// It reports false if cancel is closed first.
func (a *Account) Wait(kind Kind, bytes int64, cancel <-chan struct{}, idle func()) bool {
	if a.Take(kind, bytes) {
		return true
	}
	var settled atomic.Bool
	granted := make(chan struct{})
	a.Notify(kind, bytes, func() {
		if !settled.Swap(true) {
			a.Charge(kind, bytes)
			close(granted)
		}
	})
	for {
		select {
		case <-granted:
			return true
		case <-time.After(time.Second):
			idle()
			a.budget.wake(kind) // room can come from another pool, which wakes nobody
		case <-cancel:
			if settled.Swap(true) {
				<-granted
				a.Charge(kind, -bytes)
			}
			return false
		}
	}
}
