// Package cluster tests groups of real `warren serve` processes under faults.
// The nodes reach each other through proxies, so partitions need no root.
package cluster
