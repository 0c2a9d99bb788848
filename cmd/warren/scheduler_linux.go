package main

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tuneScheduler suits Go's scheduler to a program that is always in some sync. To take processors back from
// system calls, the runtime would wake every 20 µs, which costs a small machine a tenth of its CPU. So its timers may be late.
func tuneScheduler() {
	const slack = 200 * time.Microsecond
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // A build with cgo refuses, and is only a little slower.
}
