package main

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tuneScheduler suits Go's scheduler to a program that is always in some sync. To take processors back
// from system calls, the runtime would wake every 20 µs, which costs a small machine a tenth of its CPU.
// So its timers may be late, and there are processors to spare for the goroutines that are in the kernel.
func tuneScheduler() {
	const spare, slack = 2, 500 * time.Microsecond
	if runtime.GOMAXPROCS(0) != runtime.NumCPU() {
		return // Under a CPU limit, more processors would get the process throttled.
	}
	// A build with cgo refuses this, and is only a little slower.
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0); errno == 0 {
		runtime.GOMAXPROCS(runtime.NumCPU() + spare)
	}
}
