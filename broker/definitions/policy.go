package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	operatorPolicy = "operator_policy"
	// maxPolicies bounds the work of matching, which is policies times objects.
	maxPolicies = 5000
)

// precedence says what happens when an argument and a policy both set a key.
type precedence int

const (
	argumentWins precedence = iota
	smallerWins
	policyWins
)

// queueKeys are the policy keys that become queue arguments, by a prefix "x-".
var queueKeys = map[string]precedence{
	"message-ttl":             smallerWins,
	"expires":                 smallerWins,
	"max-length":              smallerWins,
	"max-length-bytes":        smallerWins,
	"delivery-limit":          smallerWins,
	"consumer-timeout":        smallerWins,
	"delayed-retry-min":       smallerWins,
	"delayed-retry-max":       smallerWins,
	"deduplication-window":    argumentWins,
	"delayed-retry-type":      policyWins,
	"dead-letter-exchange":    argumentWins,
	"dead-letter-routing-key": argumentWins,
	"dead-letter-strategy":    argumentWins,
	"overflow":                argumentWins,
}

const alternateExchange = "alternate-exchange"

// foreignKeys are the keys that a type of queue does not know in RabbitMQ. A
// policy that holds one does not match such a queue at all.
var foreignKeys = map[string][]string{
	"classic": {
		"delivery-limit", "dead-letter-strategy", "target-group-size", "max-in-memory-length", "max-in-memory-bytes",
		"delayed-retry-type", "delayed-retry-min", "delayed-retry-max",
		"max-age", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size",
	},
	"quorum": {
		"max-priority", "queue-mode", "queue-version", "queue-master-locator", "ha-mode", "ha-params", "ha-sync-mode",
		"ha-promote-on-shutdown", "ha-promote-on-failure",
		"max-age", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size",
	},
}

// appliesTo lists what each value of apply-to covers.
var appliesTo = map[string][]string{
	"all":            {"exchange", "classic", "quorum"},
	"exchanges":      {"exchange"},
	"queues":         {"classic", "quorum"},
	"classic_queues": {"classic"},
	"quorum_queues":  {"quorum"},
	"streams":        {},
}

type policy struct {
	Policy
	operator bool
	matches  func(name string) bool
	matched  int
}

func (p *policy) kind() string {
	if p.operator {
		return "operator policy"
	}
	return "policy"
}

func compilePattern(pattern string) (func(string) bool, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

func (r *resolver) loadPolicies() error {
	for i, p := range r.file.Policies {
		if err := r.addPolicy(&policy{Policy: p}); err != nil {
			return fmt.Errorf("policies[%d]: %w", i, err)
		}
	}
	for i, parameter := range r.file.Parameters {
		if parameter.Component != operatorPolicy {
			continue
		}
		p := &policy{operator: true}
		err := json.Unmarshal(parameter.Value, &p.Policy)
		if err == nil {
			p.VHost, p.Name = parameter.VHost, parameter.Name
			err = r.addPolicy(p)
		}
		if err != nil {
			return fmt.Errorf("parameters[%d].value: %w", i, err)
		}
	}
	slices.SortStableFunc(r.policies, func(a, b *policy) int { return cmp.Compare(b.Priority, a.Priority) })
	return nil
}

func (r *resolver) addPolicy(p *policy) (err error) {
	p.VHost, p.ApplyTo = r.vhost(p.VHost), cmp.Or(p.ApplyTo, "all")
	if _, known := appliesTo[p.ApplyTo]; !known {
		return fmt.Errorf("apply-to must be one of %s, not %q", strings.Join(sortedKeys(appliesTo), ", "), p.ApplyTo)
	}
	if len(r.policies) == maxPolicies {
		return fmt.Errorf("more than %d policies", maxPolicies)
	}
	if p.matches, err = compilePattern(p.Pattern); err != nil {
		r.omit(p.kind(), p.VHost, p.Name, "it is applied to nothing: %v", err)
		return nil
	}
	r.policies = append(r.policies, p)
	return nil
}

// match finds the one policy that governs an object. Class is "exchange" or a queue type.
func (r *resolver) match(vhost, name, class string, operator bool) *policy {
	for _, p := range r.policies {
		if p.operator != operator || p.VHost != vhost || !slices.Contains(appliesTo[p.ApplyTo], class) {
			continue
		}
		foreign := r.file.ProductName != Product &&
			slices.ContainsFunc(foreignKeys[class], func(key string) bool { return p.Definition[key] != nil })
		if !foreign && p.matches(name) {
			p.matched++
			return p
		}
	}
	return nil
}

func (r *resolver) fold(vhost, name, class string, own Arguments) Folded {
	var folded Folded
	var definition Arguments
	for _, operator := range []bool{false, true} {
		p := r.match(vhost, name, class, operator)
		if p == nil {
			continue
		}
		folded.Policy = cmp.Or(folded.Policy, p.Name)
		definition = definition.With(nil)
		for key, value := range p.Definition {
			if queueKeys[key] != smallerWins || tighter(value, definition[key]) {
				definition[key] = value
			}
		}
	}

	overrides := Arguments{}
	for key, value := range definition {
		if class == "exchange" {
			if key == alternateExchange && own[key] == nil {
				overrides[key] = value
			}
			continue
		}
		rule, carried := queueKeys[key]
		if key == "overflow" && class == "quorum" {
			rule = policyWins
		}
		if set := own["x-"+key]; carried && (set == nil || rule == policyWins || rule == smallerWins && tighter(value, set)) {
			overrides["x-"+key] = value
		}
	}
	// A policy may give a key with no exchange, which RabbitMQ ignores and refuses as an argument.
	if own["x-dead-letter-exchange"] == nil && overrides["x-dead-letter-exchange"] == nil {
		delete(overrides, "x-dead-letter-routing-key")
	}
	if len(overrides) == 0 {
		return Folded{}
	}
	folded.Overrides = overrides
	return folded
}

// tighter says whether a limit is below the current one, where a negative limit is none.
func tighter(limit, current any) bool {
	n, _ := limit.(int64)
	was, isSet := current.(int64)
	return !isSet || was < 0 || n >= 0 && n < was
}

func (r *resolver) reportPolicies() {
	for _, p := range r.policies {
		lost := slices.DeleteFunc(sortedKeys(p.Definition), func(key string) bool {
			_, carried := queueKeys[key]
			return carried || key == alternateExchange
		})
		switch {
		case p.matched == 0:
			r.omit(p.kind(), p.VHost, p.Name, "it governs nothing that is imported, and will not apply to objects declared later")
		case len(lost) > 0 && len(lost) == len(p.Definition):
			r.omit(p.kind(), p.VHost, p.Name, "there is no setting for %s", strings.Join(lost, ", "))
		case len(lost) > 0:
			r.omit(p.kind(), p.VHost, p.Name, "there is no setting for %s; the rest is now in the objects that it matched (%d), and will not apply to later ones",
				strings.Join(lost, ", "), p.matched)
		case r.file.ProductName != Product:
			r.omit(p.kind(), p.VHost, p.Name, "its settings are now in the objects that it matched (%d), and will not apply to later ones", p.matched)
		}
	}
}

func sortedKeys[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }
