//go:build e2e

// Package e2e tests the image, the installer and the chart on a real Kubernetes. Run it with `make e2e`.
//
// A test takes a namespace of its own with newNamespace and calls t.Parallel, unless it disturbs the operator.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/toolbox"
)

// patience bounds each wait and each command.
const patience = 4 * time.Minute

var (
	// image is what the operator runs, and nextImage has a broker of another version.
	image, nextImage = os.Getenv("IMG"), os.Getenv("NEXT_IMG")
	// firstImage holds the first release.
	firstImage = os.Getenv("FIRST_IMG")
	// local is true on the cluster of hack/cluster, where pod and Service IPs can be dialled.
	local = os.Getenv("E2E_LOCAL") != ""
)

func TestMain(m *testing.M) {
	if err := install(); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if !local {
		if _, err := run("", "make", "undeploy"); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(status)
}

func install() error {
	if !local && os.Getenv("E2E_CONTEXT") == "" {
		return errors.New("run these tests with `make e2e`")
	}
	kubectl, err := toolbox.Find("kubectl")
	if err != nil {
		return err
	}
	// With bin/ on PATH, kubectl finds the plugin.
	path := []string{toolbox.Root("bin"), filepath.Dir(kubectl), os.Getenv("PATH")}
	if err := os.Setenv("PATH", strings.Join(path, string(os.PathListSeparator))); err != nil {
		return err
	}
	crds, err := run("", "kubectl", "get", "crd", "--output=name")
	if err != nil {
		return err
	}
	if strings.Contains(crds, ".messaging.warren.dev") {
		if !local {
			return errors.New("this cluster already has Warren, which the tests would delete: use another cluster")
		}
		// A kept cluster may run an older build under the same image name.
		if _, err := run("", "make", "undeploy"); err != nil {
			return err
		}
	}
	_, err = run("", "make", "deploy")
	return err
}

// run returns what a command prints. Its error holds what the command complained of.
func run(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = toolbox.Root(), strings.NewReader(stdin), &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// mustRun is run for a command that has to succeed.
func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := run("", program, args...)
	must(t, err)
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
