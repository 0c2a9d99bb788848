//go:build unix

package amqp

import "syscall"

// writeNow returns how many bytes the socket takes without waiting. The writer's goroutine meets any error again.
func writeNow(fd uintptr, data []byte) int {
	n, _ := syscall.Write(int(fd), data)
	return max(n, 0)
}
