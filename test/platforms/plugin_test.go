// Package platforms checks that the plugin builds on the other systems that it is released for.
package platforms

import (
	"bytes"
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

// A real build takes minutes for each system. This finds the names that the project's own packages need of each other
// or of the system's calls, and that are missing there. It leaves out the other libraries, which are the same everywhere.
func TestThePluginBuildsOn(t *testing.T) {
	for _, system := range []string{"windows", "darwin"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			checked := libraries{}
			for _, p := range pluginPackages(t, system) {
				checked[p.ImportPath] = checked.check(t, p)
			}
			if plugin := checked[module+"cmd/kubectl-warren"]; plugin == nil || plugin.Scope().Lookup("main") == nil {
				t.Fatal("the plugin was not checked")
			}
		})
	}
}

const module = "github.com/warren-mq/warren/"

type listed struct {
	ImportPath, Name, Dir string
	GoFiles               []string
}

// pluginPackages lists each package after those that it imports.
func pluginPackages(t *testing.T, system string) (packages []listed) {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Name,Dir,GoFiles", "./cmd/kubectl-warren")
	var complaints bytes.Buffer
	list.Dir, list.Env, list.Stderr = toolbox.Root(), append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=0"), &complaints
	out, err := list.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	for in := json.NewDecoder(bytes.NewReader(out)); in.More(); {
		var p listed
		if err := in.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// libraries is a types.Importer.
type libraries map[string]*types.Package

var errLeftOut = errors.New("it is left out")

// Import fails for a package that was left out. The type checker then accepts any use of it.
func (l libraries) Import(path string) (*types.Package, error) {
	p := l[path]
	if p == nil || !p.Complete() {
		return p, errLeftOut
	}
	return p, nil
}

func (l libraries) check(t *testing.T, p listed) *types.Package {
	own := strings.HasPrefix(p.ImportPath, module)
	if !own && p.ImportPath != "syscall" && !strings.HasPrefix(p.ImportPath, "golang.org/x/sys/") {
		return types.NewPackage(p.ImportPath, p.Name)
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	config := types.Config{Importer: l, IgnoreFuncBodies: !own, Error: func(err error) {
		// Other errors may follow from what is left out, such as a method of an embedded type.
		if own && (strings.Contains(err.Error(), "undefined: ") || strings.Contains(err.Error(), "redeclared")) {
			t.Error(err)
		}
	}}
	checked, _ := config.Check(p.ImportPath, positions, files, nil) // Its errors went to the function above.
	return checked
}
