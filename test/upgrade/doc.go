// Package upgrade tests this release against the first one, which it builds from git history:
// rolling upgrades, rollbacks, and the feature level that ends the time for them.
package upgrade
