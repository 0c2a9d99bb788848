// Package durability tests a whole broker, through a stock client, against power
// cuts, kills, failing disks and full ones.
package durability
