//go:build docs

package docs

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

// With --help a program parses its command line and does nothing else.
func TestTheProgramsKnowEveryCommandAndFlag(t *testing.T) {
	programs, dir := map[string]string{}, t.TempDir()
	for typed, name := range map[string]string{"warren": "warren", "warren-operator": "warren-operator", "kubectl warren": "kubectl-warren"} {
		path, err := toolbox.Build(dir, name)
		must(t, err)
		programs[typed] = path
	}
	command := regexp.MustCompile(`(?m)(?:^\s*|^\$ |\| |-- /?)(?:bin/)?(kubectl warren|warren-operator|warren) ([a-z-][^|<>#&;\n]*)`)
	word := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	checked := 0
	for _, b := range blocks(t, shells...) {
		for _, match := range command.FindAllStringSubmatch(strings.ReplaceAll(b.text, "\\\n", " "), -1) {
			checked++
			args := word.FindAllString(match[2], -1)
			out, err := exec.Command(programs[match[1]], append(args, "--help")...).CombinedOutput()
			if err != nil {
				t.Errorf("%s: %s %s: %v\n%s", b.place, match[1], match[2], err, out)
			}
		}
	}
	if checked == 0 {
		t.Error("found no command")
	}
}
