package auth

import "sync/atomic"

// Attempts counts the logins of one protocol.
type Attempts struct{ failed, succeeded atomic.Int64 }

// Note counts a login that ended with err.
func (a *Attempts) Note(err error) {
	if err != nil {
		a.failed.Add(1)
	} else {
		a.succeeded.Add(1)
	}
}

// Counts returns the counts since the last Reset.
func (a *Attempts) Counts() (failed, succeeded int64) { return a.failed.Load(), a.succeeded.Load() }

// Reset starts the counts again.
func (a *Attempts) Reset() {
	a.failed.Store(0)
	a.succeeded.Store(0)
}
