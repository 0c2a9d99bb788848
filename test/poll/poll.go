// Package poll lets a test wait for a condition.
package poll

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// Patience is how long Until and UntilOK wait. Only a failing test takes that long.
const Patience = 2 * time.Minute

// Within calls check until it returns nil, and fails the test with its last error once patience has run out.
func Within(tb testing.TB, patience time.Duration, check func() error) {
	tb.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		waited := time.Since(start)
		if waited > patience {
			tb.Fatalf("after %v: %v", patience, err)
		}
		// Short waits end promptly, and long ones leave the CPU to what is being waited for.
		time.Sleep(min(max(waited/20, time.Millisecond), 500*time.Millisecond))
	}
}

// UntilOK waits until check returns nil. What completes "waiting until".
func UntilOK(tb testing.TB, what string, check func() error) {
	tb.Helper()
	Within(tb, Patience, func() error {
		if err := check(); err != nil {
			return fmt.Errorf("waiting until %s: %w", what, err)
		}
		return nil
	})
}

// Until waits until holds returns true.
func Until(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	UntilOK(tb, what, func() error {
		if !holds() {
			return errors.New("it is not so")
		}
		return nil
	})
}
