// Package build says which release a program is.
package build

import "runtime/debug"

// version is set at link time by the Makefile.
var version string

// Version is the one that the program was linked with, or else the one that Go recorded, as `go install` does.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
