package localkube

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/firstrelease"
)

// FirstRelease names the first release's broker.
const FirstRelease = "warren-first-release"

func (c *Cluster) buildBroker() (err error) {
	c.options.Program, err = c.build(toolbox.Root(), "warren", "warren")
	return err
}

func (c *Cluster) buildFirstRelease() (string, error) {
	source, err := firstrelease.Source()
	if err != nil {
		return "", err
	}
	return c.build(source, "warren", FirstRelease)
}

// Preload builds programs now that would be built when a pod first needs them, so that no wait
// for a pod includes a compiler's minutes. A name is that of a folder of cmd/, or [FirstRelease].
func (c *Cluster) Preload(names ...string) error {
	for _, name := range names {
		if _, err := c.programs[name](); err != nil {
			return err
		}
	}
	return nil
}

// programOf returns the program that stands in for a container's.
func (c *Cluster) programOf(container *corev1.Container) (string, error) {
	if len(container.Command) > 0 {
		if program := c.programs[path.Base(container.Command[0])]; program != nil {
			return program()
		}
	}
	if c.options.FirstRelease != nil && c.options.FirstRelease(container.Image) {
		return c.programs[FirstRelease]()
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
	return program, toolbox.Compile(source, command, program, "-overlay", program+".json")
}
