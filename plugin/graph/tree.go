package graph

import (
	"fmt"
	"io"
)

// Trees draws the ways from each place where messages enter. What follows a node is drawn once.
func Trees(out io.Writer, subjects []Subject) {
	for index, subject := range subjects {
		if index > 0 {
			fmt.Fprintln(out)
		}
		newGraph(subject).drawTrees(out)
	}
}

func (g *graph) drawTrees(out io.Writer) {
	fmt.Fprintln(out, g.title)
	t := tree{out: out, drawn: map[*node]bool{}}
	// First what nothing feeds, and then what only a cycle or a long chain leads to.
	for _, fed := range []bool{false, true} {
		for _, root := range g.nodes {
			if root.fed == fed && !root.idle() && !t.drawn[root] {
				fmt.Fprintln(out)
				t.draw(root, "", 0)
			}
		}
	}
	if len(t.drawn) == 0 {
		fmt.Fprintln(out, "\nIt has no queues, and no exchanges but the built-in ones.")
	}
}

// maxDepth keeps a long chain's indentation in bounds. It goes on as a tree of its own.
const maxDepth = 16

type tree struct {
	out   io.Writer
	drawn map[*node]bool
}

func (t tree) draw(n *node, indent string, depth int) {
	fmt.Fprintf(t.out, "%s (%s)", n.title(), n.details)
	switch {
	case len(n.edges) > 0 && t.drawn[n]:
		fmt.Fprintln(t.out, " … as above")
		return
	case len(n.edges) > 0 && depth == maxDepth:
		fmt.Fprintln(t.out, " … as below")
		return
	}
	fmt.Fprintln(t.out)
	t.drawn[n] = true
	for index, edge := range n.edges {
		branch, stem, label := "├─", "│   ", ""
		if index == len(n.edges)-1 {
			branch, stem = "└─", "    "
		}
		if edge.label != "" {
			label = " " + edge.label + " ─"
		}
		fmt.Fprintf(t.out, "%s%s%s▶ ", indent, branch, label)
		t.draw(edge.to, indent+stem, depth+1)
	}
}
