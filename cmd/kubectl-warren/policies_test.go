package main

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/test/testbroker"
)

// lintOf returns the rule, resource and field of each problem.
func lintOf(t *testing.T, manifests string) (problems []string) {
	t.Helper()
	for _, p := range decode[[]manifest.Problem](plugin(t, manifests, "lint", "-f", "-", "-o", "json")) {
		problems = append(problems, p.Rule+" "+p.Resource+" "+p.Field)
	}
	return problems
}

func TestGraphAndRouteFollowPolicies(t *testing.T) {
	manifests := resource("Policy", "dead", "pattern: ^work, deadLetter: {exchange: amq.fanout}") +
		resource("Policy", "cap", "enforce: true, allVirtualHosts: true, maxLength: 5") +
		resource("Policy", "spare", "applyTo: exchanges, pattern: ^amq.topic$, alternateExchange: amq.fanout") +
		resource("Queue", "work", "") + resource("Queue", "parked", "") + resource("Binding", "b", "source: amq.fanout, destination: parked")
	plugin(t, manifests, "lint", "-f", "-").want(0)
	plugin(t, manifests, "graph", "-f", "-").want(0, "work (quorum queue, policy dead, enforced policy cap)\n└─ dead letters ─▶ amq.fanout")
	plugin(t, manifests, "route", "-f", "-", "amq.topic", "key").want(0, "1 queue: parked")
}

func TestLintChecksPolicies(t *testing.T) {
	queue := resource("Queue", "q", "")
	for manifests, want := range map[string][]string{
		resource("Policy", "p", "pattern: '(', maxLength: 1"):                                                     {"invalid Policy/p spec.pattern"},
		resource("Policy", "p", "definition: {ha-mode: all}"):                                                     {"invalid Policy/p spec.definition"},
		resource("Policy", "p", "vhost: gone, maxLength: 1"):                                                      {"missing-vhost Policy/p spec.vhost"},
		resource("Policy", "p", "deadLetter: {exchange: gone}") + queue:                                           {"missing-dead-letter Policy/p spec.deadLetter.exchange"},
		resource("Policy", "p", "applyTo: all, alternateExchange: gone"):                                          {"missing-alternate Policy/p spec.alternateExchange"},
		resource("Policy", "p", "deadLetter: {exchange: '', routingKey: q}") + queue:                              {"dead-letter-cycle Queue/q spec.deadLetter"},
		resource("Policy", "a", "maxLength: 1") + resource("Policy", "b", "messageTTL: 1s") + queue:               {"policy-tie Policy/b spec.priority"},
		resource("Policy", "a", "maxLength: 1") + resource("Policy", "b", "messageTTL: 1s, priority: 1") + queue:  nil,
		resource("Policy", "a", "maxLength: 1") + resource("Policy", "b", "name: a, maxLength: 2"):                {"duplicate Policy/b spec.name"},
		resource("Policy", "a", "maxLength: 1") + resource("Policy", "b", "name: a, maxLength: 2, enforce: true"): nil,
		resource("User", "u", "permissions: [{topics: [{exchange: x, write: '^{username}.', read: '('}]}]"):       {"invalid User/u spec.permissions[0].topics[0].read"},
	} {
		if got := lintOf(t, manifests); !slices.Equal(got, want) {
			t.Errorf("%sgot %q, want %q", manifests, got, want)
		}
	}
}

func TestLintKeepsSubscribersToWhatIsShared(t *testing.T) {
	in := func(namespace, kind, name, fields string) string {
		return strings.Replace(resource(kind, name+", namespace: "+namespace, fields), "{name: main}", "{name: main, namespace: messaging}", 1)
	}
	owner := in("shop", "VirtualHost", "shop", `sharedWith: [
		{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: billing}}, exchanges: [amq.topic]},
		{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ops}}, access: Full}]`) + in("shop", "Queue", "orders", "vhost: shop")
	bounded := in("billing", "Queue", "q", "vhost: shop, maxBytes: 1Mi, overflow: drop-head")
	boundedWith := func(field string) string {
		return in("billing", "Queue", "r", "vhost: shop, maxBytes: 1Mi, overflow: drop-head, "+field)
	}
	for manifests, want := range map[string][]string{
		bounded + in("billing", "Binding", "b", "vhost: shop, source: amq.topic, destination: q"):  nil,
		bounded + in("billing", "Binding", "b", "vhost: shop, source: amq.direct, destination: q"): {"forbidden Binding/b spec.source"},
		in("billing", "Binding", "b", "vhost: shop, source: amq.topic, destination: orders"):       {"forbidden Binding/b spec.destination"},
		in("billing", "Queue", "q", "vhost: shop"):                                                 {"forbidden Queue/q spec.maxBytes", "forbidden Queue/q spec.overflow"},
		in("billing", "Exchange", "x", "vhost: shop"):                                              {"forbidden Exchange/x spec.vhost"},
		in("billing", "Policy", "p", "vhost: shop, maxLength: 1"):                                  {"forbidden Policy/p spec.vhost"},
		in("billing", "User", "u", "permissions: [{vhost: shop}]"):                                 nil,
		in("billing", "User", "u", "tags: [management], permissions: [{vhost: shop}]"):             {"forbidden User/u spec.tags"},

		boundedWith("deduplicationWindow: 1m"):                             {"forbidden Queue/r spec.deduplicationWindow"},
		boundedWith("deadLetter: {exchange: '', routingKey: orders}"):      {"forbidden Queue/r spec.deadLetter"},
		boundedWith("deadLetter: {exchange: '', routingKey: q}") + bounded: nil,

		in("shop", "VirtualHost", "v", "sharedWith: [{namespaceSelector: {}, exchanges: [x], queuePrefix: b-}]") + strings.Replace(bounded, "vhost: shop", "vhost: v", 1): {"forbidden Queue/q spec.name"},

		in("ops", "Exchange", "x", "vhost: shop"):                             nil,
		in("bank", "Queue", "q", "vhost: shop"):                               {"forbidden Queue/q spec.vhost"},
		in("shop", "Policy", "p", "vhost: shop, maxLength: 1, enforce: true"): {"forbidden Policy/p spec.enforce"},
		in("shop", "Policy", "p", "allVirtualHosts: true, maxLength: 1"):      {"forbidden Policy/p spec.allVirtualHosts"},
		in("messaging", "VirtualHost", "root", "name: /, sharedWith: [{namespaceSelector: {}, access: Full}]") + in("bank", "Queue", "q", ""): nil,
	} {
		if got := lintOf(t, strings.ReplaceAll(owner, "\n\t\t", " ")+manifests); !slices.Equal(got, want) {
			t.Errorf("%sgot %q, want %q", manifests, got, want)
		}
	}
}

// The schema lists the fields of which a Policy needs one, so each new setting must be added there.
func TestAnyOneSettingMakesAPolicy(t *testing.T) {
	notSettings := []string{"brokerRef", "vhost", "allVirtualHosts", "name", "pattern", "applyTo", "priority", "enforce"}
	for field := range reflect.TypeFor[v1alpha1.PolicySpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if slices.Contains(notSettings, name) {
			continue
		}
		value := cmp.Or(map[string]string{
			"maxLength": "1", "deliveryLimit": "1", "maxPriority": "1", "maxBytes": "1Mi", "overflow": "drop-head", "singleActiveConsumer": "true",
			"deadLetter": "{exchange: amq.fanout}", "retry": "{minDelay: 1s}", "groupBy": "routingKey", "definition": "{max-length: 1}",
			"retention": "{maxAge: 1s}, applyTo: streams", "alternateExchange": "amq.fanout, applyTo: exchanges, pattern: none",
		}[name], "1s")
		if problems := lintOf(t, resource("Policy", "p", name+": "+value)); problems != nil {
			t.Errorf("with only %s: %q", name, problems)
		}
	}
}

func TestApplyReplacesAPolicyWhoseEnforceWasEdited(t *testing.T) {
	t.Setenv(uriVariable, testbroker.Start(t).URL())
	enforced, plain := resource("Policy", "p", "maxLength: 5, enforce: true"), resource("Policy", "p", "maxLength: 5")
	for _, step := range []struct{ policies, want string }{
		{enforced, "queue, enforced policy p, 0 ready"},
		{plain, "queue, policy p, 0 ready"},
		{resource("Policy", "heir", "name: p, maxLength: 5") + enforced, "queue, policy p, enforced policy p, 0 ready"},
	} {
		plugin(t, resource("Queue", "q", "")+step.policies, "apply", "-f", "-").want(0)
		plugin(t, "", "graph").want(0, step.want)
	}
}
