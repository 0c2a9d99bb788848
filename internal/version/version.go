// Package version names the release that a binary was built from.
package version

// Version is set at link time, with -ldflags "-X".
var Version = "dev"
