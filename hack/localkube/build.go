package localkube

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/firstrelease"
)

func (c *Cluster) buildBroker() (err error) {
	c.options.Program, err = c.build(toolbox.Root(), "warren", "warren")
	return err
}

func (c *Cluster) buildFirstRelease() (string, error) {
	source, err := firstrelease.Source()
	if err != nil {
		return "", err
	}
	return c.build(source, "warren", "warren-first-release")
}

// programOf returns the program that stands in for a container's.
func (c *Cluster) programOf(container *corev1.Container) (string, error) {
	if len(container.Command) > 0 && c.helpers[container.Command[0]] != nil {
		return c.helpers[container.Command[0]]()
	}
	if c.options.FirstRelease != nil && c.options.FirstRelease(container.Image) {
		return c.firstRelease()
	}
	return c.options.Program, nil
}

// build compiles a command of a source tree with testdata/inpod.go laid over it, so that peers find each
// other by the names the operator gives them while the product itself has no hook for tests.
func (c *Cluster) build(source, command, name string) (string, error) {
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(source, "cmd", command, "inpod.go"): toolbox.Root("hack", "localkube", "testdata", "inpod.go"),
	}})
	if err != nil {
		return "", err
	}
	program := filepath.Join(c.dir, name)
	if err := os.WriteFile(program+".json", overlay, 0o600); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-o", program, "-overlay", program+".json", "./cmd/"+command)
	build.Dir = source
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return program, nil
}
