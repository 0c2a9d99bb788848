package localkube

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/firstrelease"
)

func (c *Cluster) buildBroker() (err error) {
	c.options.Program, err = c.build(toolbox.Root(), "warren")
	return err
}

func (c *Cluster) buildFirstRelease() (string, error) {
	source, err := firstrelease.Source()
	if err != nil {
		return "", err
	}
	return c.build(source, "warren-first-release")
}

// programOf returns the program that stands in for an image.
func (c *Cluster) programOf(image string) (string, error) {
	if c.options.FirstRelease != nil && c.options.FirstRelease(image) {
		return c.firstRelease()
	}
	return c.options.Program, nil
}

// build compiles a source tree's cmd/warren with testdata/inpod.go laid over it, so that peers find each
// other by the names the operator gives them while the product itself has no hook for tests.
func (c *Cluster) build(source, name string) (string, error) {
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(source, "cmd", "warren", "inpod.go"): toolbox.Root("hack", "localkube", "testdata", "inpod.go"),
	}})
	if err != nil {
		return "", err
	}
	program := filepath.Join(c.dir, name)
	if err := os.WriteFile(program+".json", overlay, 0o600); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-o", program, "-overlay", program+".json", "./cmd/warren")
	build.Dir = source
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return program, nil
}
