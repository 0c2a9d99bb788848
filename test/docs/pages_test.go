// Package docs checks the README and the manual against the product.
package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/hack/toolbox"
)

type page struct{ path, text string }

// A block is fenced code.
type block struct{ place, language, text string }

func pages(t *testing.T) []page {
	var all []page
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "config/*/*.md"} {
		paths, err := filepath.Glob(toolbox.Root(pattern))
		must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			all = append(all, page{strings.TrimPrefix(path, toolbox.Root()+"/"), string(text)})
		}
	}
	return all
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func blocks(t *testing.T, languages ...string) []block {
	var all []block
	for _, p := range pages(t) {
		for _, at := range fence.FindAllStringSubmatchIndex(p.text, -1) {
			indent, language, text := p.text[at[2]:at[3]], p.text[at[4]:at[5]], p.text[at[6]:at[7]]
			if slices.Contains(languages, language) {
				place := fmt.Sprintf("%s:%d", p.path, 1+strings.Count(p.text[:at[0]], "\n"))
				all = append(all, block{place, language, strings.ReplaceAll("\n"+text, "\n"+indent, "\n")[1:]})
			}
		}
	}
	return all
}

var shells = []string{"sh", "bash", "shell", "console", ""}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^):]+))?\)`)
	for _, p := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(p.text, ""), -1) {
			target, anchor := toolbox.Root(p.path), match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(target), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: nothing is at %s", p.path, match[0][1:])
			}
		}
	}
}

// anchors returns a page's headings as GitHub names them.
func anchors(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	must(t, err)
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	var all []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(string(text), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestNamedTargetsAndFilesExist(t *testing.T) {
	help, err := exec.Command("make", "--directory", toolbox.Root(), "help").Output()
	must(t, err)
	target := regexp.MustCompile("(?m)(?:^|`|\\$ |&& )make ([a-z][a-z0-9-]*)")
	file := regexp.MustCompile("[` ]((?:api|broker|cmd|config|controllers|hack|test)/[\\w./-]*\\.(?:go|yaml|mk|json|lua)|config/[\\w/-]*)[`\\s]")
	for _, p := range pages(t) {
		code := strings.Join(regexp.MustCompile("(?s)```.*?```|`[^`]*`").FindAllString(p.text, -1), "\n")
		for _, match := range target.FindAllStringSubmatch(code, -1) {
			if !strings.Contains(string(help), "  "+match[1]+" ") {
				t.Errorf("%s: `make help` does not list %s", p.path, match[1])
			}
		}
		for _, match := range file.FindAllStringSubmatch(code, -1) {
			if _, err := os.Stat(toolbox.Root(match[1])); err != nil {
				t.Errorf("%s: there is no %s", p.path, match[1])
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
