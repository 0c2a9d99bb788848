// Package firstrelease builds the programs of Warren's first release from git
// history, for the tests of upgrades and for benchmarks that compare with it.
// They are kept beside the toolbox's tools, which every checkout shares.
package firstrelease

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

const (
	// Commit is the first release.
	Commit = "3c38a3218982c0a041a422d8ab66731832540d5f"
	// Version is what its programs say they are.
	Version = "first-release"
)

// Source returns a folder that holds the first release's files, such as its manifests. Do not change them.
func Source() (string, error) {
	return cached("source", func(dir string) error {
		archive := dir + ".tar"
		defer os.Remove(archive)
		if err := run(toolbox.Root(), "git", "archive", "--output", archive, Commit); err != nil {
			return fmt.Errorf("%w\nThe checkout needs its history: run `git fetch --unshallow`", err)
		}
		if err := os.Mkdir(dir, 0o750); err != nil {
			return err
		}
		return run(dir, "tar", "-xf", archive)
	})
}

// Build returns the path of cmd/<name> as the first release had it, linked statically.
func Build(name string) (string, error) {
	source, err := Source()
	if err != nil {
		return "", err
	}
	return cached(name, func(path string) error {
		return toolbox.Compile(source, name, path, "-trimpath", "-buildvcs=false", "-ldflags", "-X main.version="+Version)
	})
}

// Program is Build for tests.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := Build(name)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// cached returns the path of a file or folder in the cache, which create makes if it is
// missing. A lock keeps the test binaries of other packages from making it too.
func cached(name string, create func(path string) error) (string, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cmp.Or(os.Getenv("WARREN_TOOLS"), filepath.Join(userCache, "warren", "tools")), "warren-"+Commit[:12])
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := create(partial); err != nil {
		return "", fmt.Errorf("making the first release's %s: %w", name, err)
	}
	return path, os.Rename(partial, path)
}

func run(dir, program string, arguments ...string) error {
	command := exec.Command(program, arguments...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
