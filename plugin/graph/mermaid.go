package graph

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Mermaid draws one flowchart, with a box for each virtual host.
func Mermaid(out io.Writer, subjects []Subject) {
	fmt.Fprintln(out, "flowchart LR")
	for number, subject := range subjects {
		g := newGraph(subject)
		fmt.Fprintf(out, "  subgraph v%d[%s]\n", number, label(g.title))
		for _, n := range g.nodes {
			if n.idle() {
				continue
			}
			shape := "[%s]"
			if n.isExchange {
				shape = "{{%s}}"
			}
			if n.missing {
				shape += ":::missing"
			}
			fmt.Fprintf(out, "    v%dn%d"+shape+"\n", number, n.index, label(n.title(), n.details))
		}
		for _, n := range g.nodes {
			for _, edge := range n.edges {
				arrow := "-->"
				if edge.fallback {
					arrow = "-.->"
				}
				if edge.label != "" {
					arrow += "|" + label(edge.label) + "|"
				}
				fmt.Fprintf(out, "    v%dn%d %s v%dn%d\n", number, n.index, arrow, number, edge.to.index)
			}
		}
		fmt.Fprintln(out, "  end")
	}
	fmt.Fprintln(out, "  classDef missing stroke:#d1242f,stroke-dasharray:4")
}

// label quotes lines of text. Punctuation becomes entity codes, since Mermaid reads HTML and Markdown in labels.
func label(lines ...string) string {
	var out strings.Builder
	for index, line := range lines {
		if index > 0 {
			out.WriteString("<br>")
		}
		for _, r := range line {
			if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-/=", r) {
				out.WriteRune(r)
			} else {
				fmt.Fprintf(&out, "#%d;", r)
			}
		}
	}
	return `"` + out.String() + `"`
}
