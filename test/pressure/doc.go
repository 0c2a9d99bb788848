// Package pressure runs the real broker under a cgroup's memory limit on a small
// real volume, while one tenant does the worst that the documented limits allow.
//
// It needs root: make test-pressure, or make pressure for a long run.
package pressure
