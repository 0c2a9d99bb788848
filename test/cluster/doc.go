// Package cluster tests groups of real `warren serve` processes under faults.
package cluster
