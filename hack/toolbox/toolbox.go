// Package toolbox finds the checkout and the outside programs that tests, the demo and the benchmark run.
package toolbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Root returns the top folder of the checkout, joined with elem.
// It panics if the working directory is not inside the checkout.
func Root(elem ...string) string {
	return filepath.Join(root(), filepath.Join(elem...))
}

var root = sync.OnceValue(func() string {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	goMod := strings.TrimSpace(string(out))
	if err != nil || filepath.Base(goMod) != "go.mod" {
		panic(fmt.Sprintf("run this inside Warren's checkout, with go on PATH (go env GOMOD: %q, %v)", goMod, err))
	}
	return filepath.Dir(goMod)
})

// Find returns the path of a tool, installing it on first use. The script `get` beside this file lists them.
func Find(name string) (string, error) {
	get := exec.Command(Root("hack", "toolbox", "get"), name)
	get.Stderr = os.Stderr
	out, err := get.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Path is Find for tests: a tool that cannot be had fails the test.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	path, err := Find(name)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Build compiles the checkout's cmd/<name> into dir and returns the program's path.
func Build(dir, name string, flags ...string) (string, error) {
	path := filepath.Join(dir, name)
	return path, Compile(Root(), name, path, flags...)
}

// Compile builds cmd/<name> of a source tree as the file at path. Like a release it has no cgo, which the
// race detector turns on for the tests themselves, and with which every library would be compiled again.
func Compile(source, name, path string, flags ...string) error {
	build := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/" + name})...)
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return nil
}
