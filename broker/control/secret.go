package control

import "strings"

// TrimSecret is the name or password in a configured login's file, less what editors and echo put around it.
func TrimSecret(content []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
}
