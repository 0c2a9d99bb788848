package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/wire"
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
	pattern  auth.Pattern
	matched  int
}

func (p *policy) kind() string {
	if p.operator {
		return "operator policy"
	}
	return "policy"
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
	for _, p := range r.policies {
		for _, class := range appliesTo[p.ApplyTo] {
			if r.file.ProductName == Product || !slices.ContainsFunc(foreignKeys[class], func(key string) bool { return has(p.Definition, key) }) {
				s := scope{p.VHost, class, p.operator}
				r.candidates[s] = append(r.candidates[s], p)
			}
		}
	}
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
	// Unlike a permission, a policy with no pattern covers everything.
	if p.pattern, err = auth.CompilePattern(cmp.Or(p.Pattern, ".*")); err != nil {
		r.omit(p.kind(), p.VHost, p.Name, "it is applied to nothing: %v", err)
		return nil
	}
	r.policies = append(r.policies, p)
	return nil
}

// scope is the objects for which some policies compete. Class is "exchange" or a queue type.
type scope struct {
	vhost, class string
	operator     bool
}

// match finds the one policy that governs an object.
func (r *resolver) match(s scope, name string) *policy {
	for _, p := range r.candidates[s] {
		if p.pattern.Match(name) {
			p.matched++
			return p
		}
	}
	return nil
}

func (r *resolver) fold(vhost, name, class string, own wire.Table) Folded {
	var folded Folded
	definition := map[string]wire.Value{}
	for _, operator := range []bool{false, true} {
		p := r.match(scope{vhost, class, operator}, name)
		if p == nil {
			continue
		}
		folded.Policy = cmp.Or(folded.Policy, p.Name)
		for _, field := range p.Definition {
			if queueKeys[field.Name] != smallerWins || tighter(field.Value, definition[field.Name]) {
				definition[field.Name] = field.Value
			}
		}
	}

	for _, key := range sortedKeys(definition) {
		argument := "x-" + key
		rule, carried := queueKeys[key]
		if class == "exchange" {
			argument, carried = key, key == alternateExchange
		} else if class == "quorum" && key == "overflow" {
			rule = policyWins
		}
		current, isSet := own.Get(argument)
		if carried && (!isSet || rule == policyWins || rule == smallerWins && tighter(definition[key], current)) {
			folded.Overrides = append(folded.Overrides, wire.Field{Name: argument, Value: definition[key]})
		}
	}
	// A policy may give a key with no exchange, which RabbitMQ ignores and refuses as an argument.
	if !has(own, "x-dead-letter-exchange") && !has(folded.Overrides, "x-dead-letter-exchange") {
		folded.Overrides = folded.Overrides.Without("x-dead-letter-routing-key")
	}
	if len(folded.Overrides) == 0 {
		return Folded{}
	}
	return folded
}

// tighter says whether a limit is below the current one, where a negative limit is none.
func tighter(limit, current wire.Value) bool {
	n, _ := limit.Int()
	was, isSet := current.Int()
	return !isSet || was < 0 || n >= 0 && n < was
}

func (r *resolver) reportPolicies() {
	for _, p := range r.policies {
		var lost []string
		for _, field := range p.Definition {
			if _, carried := queueKeys[field.Name]; !carried && field.Name != alternateExchange {
				lost = append(lost, field.Name)
			}
		}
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
