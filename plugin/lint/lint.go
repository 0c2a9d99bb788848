// Package lint finds the mistakes in a topology that no single resource shows.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
)

// The rules of this package.
const (
	MissingVHost      = "missing-vhost"
	DanglingBinding   = "dangling-binding"
	DanglingShovel    = "dangling-shovel"
	MissingAlternate  = "missing-alternate"
	MissingDeadLetter = "missing-dead-letter"
	ExchangeCycle     = "exchange-cycle"
	DeadLetterCycle   = "dead-letter-cycle"
	PolicyTie         = "policy-tie"

	NamespaceNotAllowed = "namespace-not-allowed"
	Forbidden           = "forbidden"
)

// Ignorable lists the rules that may be turned off.
var Ignorable = []string{
	desired.Duplicate, desired.MissingBroker,
	MissingVHost, DanglingBinding, DanglingShovel, MissingAlternate, MissingDeadLetter, ExchangeCycle, DeadLetterCycle, PolicyTie,
	NamespaceNotAllowed, Forbidden,
}

// Options say what not to report.
type Options struct {
	// Assume names queues, exchanges and virtual hosts that exist although nothing shows it.
	Assume []string
	Ignore []string
	// VHost, if set, is the only one whose references are followed.
	VHost string
}

// check returns the problems of a state and of some of its brokers, in order of file and line.
// live, if given, is what the one broker has now.
func check(state *desired.State, brokers []*desired.Broker, live []control.Topology, options Options) ([]manifest.Problem, error) {
	for _, rule := range options.Ignore {
		if !slices.Contains(Ignorable, rule) {
			return nil, fmt.Errorf("no rule %q can be ignored, only %s", rule, strings.Join(Ignorable, ", "))
		}
	}
	l := linter{state: state, assume: options.Assume, problems: append([]manifest.Problem{}, state.Problems...)}
	for _, broker := range brokers {
		l.checkTenants(broker)
		for _, topology := range broker.Topologies(live...) {
			if options.VHost != "" && topology.VHost != options.VHost {
				continue
			}
			exists := broker.Declares(topology.VHost) || l.assumed(topology.VHost) ||
				slices.ContainsFunc(live, func(t control.Topology) bool { return t.VHost == topology.VHost })
			l.check(broker, topology, exists)
		}
	}
	problems := slices.DeleteFunc(l.problems, func(p manifest.Problem) bool { return slices.Contains(options.Ignore, p.Rule) })
	slices.SortStableFunc(problems, func(a, b manifest.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems, nil
}

type linter struct {
	state    *desired.State
	assume   []string
	problems []manifest.Problem
}

func (l *linter) assumed(name string) bool {
	return l.state.Broken[name] || slices.Contains(l.assume, name)
}

// object is what a problem is blamed on. It has an owner unless a client made it.
type object struct{ kind, vhost, name, owner string }

func (l *linter) report(on object, rule, field, format string, args ...any) {
	if document := l.state.Document(on.owner); document != nil {
		l.problems = append(l.problems, document.Problem(rule, field, format, args...))
		return
	}
	resource := cmp.Or(on.owner, fmt.Sprintf("%s %q in virtual host %q", on.kind, on.name, on.vhost))
	l.problems = append(l.problems, manifest.Problem{Rule: rule, Resource: resource, Message: fmt.Sprintf(format, args...)})
}

func (l *linter) check(broker *desired.Broker, topology control.Topology, vhostExists bool) {
	v := &vhost{
		linter: l, Topology: topology, broker: broker,
		nodes: map[name]*node{}, bundles: map[bundleKey]*bundle{}, joined: map[[2]*node]bool{}, blamedOnPolicy: map[string]bool{},
	}
	v.addNodes()
	if !vhostExists {
		v.reportMissingVHost()
	}
	v.checkPolicyTargets()
	v.reportPolicyTies()
	v.addBindings()
	v.checkShovels()
	v.addAlternates()
	v.addDeadLetters()
	v.reportCycles()
}
