//go:build !linux

package socket

// Only Linux counts sockets against a memory limit.

func limitUnsent(uintptr, int)                {}
func receiveBuffer(uintptr) int               { return 0 }
func setReceiveBuffer(uintptr, int)           {}
func buffered(uintptr) (unread, unsent int64) { return 0, 0 }
func disconnect(uintptr)                      {}
func letBuffersGrow(uintptr)                  {}
func writable(uintptr) bool                   { return true }
