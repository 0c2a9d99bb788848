//go:build !linux

package coalesce

const supported = false

func readable(uintptr) bool { return true }

func setLowWater(uintptr, int) {}
