package docs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	root := os.DirFS(toolbox.Root())
	page, err := fs.ReadFile(root, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	unlisted := []string{".git", "bin", "cmd", "config", "dist", "hack", "test"}
	missing := map[string]bool{}
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "internal" || slices.Contains(unlisted, name)):
			return fs.SkipDir
		case path.Ext(name) == ".go" && !strings.Contains(string(page), "`"+path.Dir(name)+"`"):
			missing[path.Dir(name)] = true
		}
		return nil
	})
	if err != nil || len(missing) > 0 {
		t.Errorf("docs/architecture.md does not name %v (%v)", missing, err)
	}
}
