package localkube

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/warren-mq/warren/hack/toolbox"
)

// buildBroker compiles cmd/warren with testdata/inpod.go laid over it, so that peers find each other by
// the names the operator gives them while the product itself has no hook for tests.
func (c *Cluster) buildBroker() error {
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		toolbox.Root("cmd", "warren", "inpod.go"): toolbox.Root("hack", "localkube", "testdata", "inpod.go"),
	}})
	if err != nil {
		return err
	}
	file := filepath.Join(c.dir, "overlay.json")
	if err := os.WriteFile(file, overlay, 0o600); err != nil {
		return err
	}
	c.options.Program, err = toolbox.Build(c.dir, "warren", "-overlay", file)
	return err
}
