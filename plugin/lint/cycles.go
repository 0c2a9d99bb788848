package lint

import (
	"slices"
	"strconv"
	"strings"
)

// reportCycles reports one cycle in each tangle.
//
// Queues that pass dead letters round are a mistake unless they are the usual way to retry, in
// which a consumer rejects into a queue that expires messages back. So a cycle counts only
// if all of its queues have a TTL, or none has.
func (v *vhost) reportCycles() {
	const unseen, done = 0, -1
	// position is one more than the node's place on the path.
	position, reported := map[*node]int{}, map[*node]bool{}
	var path []*node
	var visit func(*node)
	visit = func(n *node) {
		path = append(path, n)
		position[n] = len(path)
		for _, edge := range n.next {
			switch at := position[edge.to]; {
			case at == done:
			case at == unseen:
				visit(edge.to)
			case !reported[n] && !reported[edge.to]:
				for _, member := range path[at-1:] {
					reported[member] = true
				}
				v.reportCycle(edge, path[at-1:])
			}
		}
		path, position[n] = path[:len(path)-1], done
	}
	for _, n := range v.ordered {
		if position[n] == unseen {
			visit(n)
		}
	}
}

func (v *vhost) reportCycle(closing edge, path []*node) {
	cycle := slices.DeleteFunc(slices.Clone(path), func(n *node) bool { return n.isJunction })
	last := cycle[len(cycle)-1]
	var route strings.Builder
	for _, n := range cycle {
		route.WriteString(strconv.Quote(n.text) + " → ")
	}
	route.WriteString(strconv.Quote(cycle[0].text))
	switch {
	case cycle[0].isExchange:
		v.report(closing.blame, ExchangeCycle, closing.field, "exchanges form a cycle: %s", &route)
	case cycle[0].expires:
		v.report(last.object, DeadLetterCycle, "spec.deadLetter", "messages expire round a cycle: %s", &route)
	default:
		v.report(last.object, DeadLetterCycle, "spec.deadLetter", "dead letters go round a cycle with no delay: %s", &route)
	}
}
