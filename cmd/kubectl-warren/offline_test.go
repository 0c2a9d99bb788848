package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/plugin/manifest"
)

func TestGraph(t *testing.T) {
	plugin(t, "", "graph", "-f", shop).want(0).golden("tree")
	plugin(t, "", "graph", "-f", shop, "-o", "mermaid").want(0).golden("mermaid")
	plugin(t, resource("Binding", "b", "source: amq.topic, destination: gone"), "graph", "-f", "-").want(0, "gone (missing)")
	plugin(t, "", "graph", "-f", shop, "--vhost", "other").want(2, `nothing in virtual host "other"`)
	plugin(t, "", "graph", "-f", shop, "--broker", "other").want(2, "default/main")
	plugin(t, "", "graph", "-f", "testdata/mistakes.yaml").want(2, "spec.mesageTTL")
}

func TestNamesAreOnlyText(t *testing.T) {
	hostile := resource("Queue", "q", `name: "\e[2J\"]<img src=x onerror=alert(1)>\nend"`)
	if tree := plugin(t, hostile, "graph", "-f", "-").want(0, `\x1b[2J`).out; strings.Contains(tree, "\x1b") || strings.Contains(tree, "\nend") {
		t.Errorf("the tree has control characters: %q", tree)
	}
	if chart := plugin(t, hostile, "graph", "-f", "-", "-o", "mermaid").want(0).out; strings.Contains(chart, "<img") || strings.Contains(chart, `2J"`) {
		t.Errorf("the chart has markup: %s", chart)
	}
}

func TestRoute(t *testing.T) {
	for _, test := range []struct {
		args []string
		want []string
	}{
		{[]string{"orders", "order.cn.created"}, []string{"billing", "订单 中国"}},
		{[]string{"orders", "refund"}, []string{"parked"}},
		{[]string{"", "billing"}, []string{"billing"}},
		{[]string{"amq.default", "billing"}, []string{"billing"}},
		{[]string{"amq.headers", "-H", "year:=2027"}, []string{"billing"}},
	} {
		got := decode[control.Trace](plugin(t, "", append([]string{"route", "-f", shop, "-o", "json"}, test.args...)...).want(0))
		if !slices.Equal(got.Queues, test.want) {
			t.Errorf("%q reaches %q, want %q", test.args, got.Queues, test.want)
		}
	}
	plugin(t, "", "route", "-f", shop, "amq.headers", "-H", "year=2027").want(1, "reaches no queue", "year")
	plugin(t, "", "route", "-f", shop, "ordres", "key").want(2, "no exchange 'ordres'")
	plugin(t, "", "route", "-f", shop, "orders", "-H", "year:=soon").want(2, "must be JSON")
}

func TestLintNamesEachMistakeOnce(t *testing.T) {
	plugin(t, "", "lint", "-f", shop).want(0, "No problems")

	const file = "testdata/mistakes.yaml"
	lines := strings.Split(read(t, file), "\n")
	found := plugin(t, "", "lint", "-f", file, "-o", "json").want(1)
	var summary strings.Builder
	for _, p := range decode[[]manifest.Problem](found) {
		if p.File != filepath.FromSlash(file) || p.Message == "" {
			t.Errorf("%+v lacks its file or its message", p)
		}
		fmt.Fprintf(&summary, "%-20s %-22s %-28s %s\n", p.Rule, p.Resource, p.Field, strings.TrimSpace(lines[p.Line-1]))
	}
	found.out = summary.String()
	found.golden("mistakes")
}

func TestLintCanBeToldWhatItCannotSee(t *testing.T) {
	binding := resource("Binding", "b", "source: amq.topic, destination: made-by-a-client")
	plugin(t, binding, "lint", "-f", "-").want(1, "<stdin>:2: Binding/b: spec.destination:", "[dangling-binding]")
	plugin(t, binding, "lint", "-f", "-", "--assume", "made-by-a-client").want(0)
	plugin(t, binding, "lint", "-f", "-", "--ignore", "dangling-binding").want(0)
	plugin(t, binding, "lint", "-f", "-", "--ignore", "invalid").want(2, "no rule")
}

func TestLintPassesNothingThatItDidNotRead(t *testing.T) {
	plugin(t, "", "lint", "-f", t.TempDir()).want(2, "no Warren resources")
	plugin(t, "", "lint", "-f", "absent.yaml").want(2, "absent.yaml")
	plugin(t, "kind: Queue\nspec: {brokerRef: {name: main}}", "lint", "-f", "-").want(1, "apiVersion")
	plugin(t, resource("Queue", "q", "name: caf\xe9"), "lint", "-f", "-").want(1, "<stdin>:2:", "UTF-8")
}

func TestTheSamplesPassLint(t *testing.T) {
	samples, err := filepath.Glob(toolbox.Root("config", "samples", "*.yaml"))
	if err != nil || len(samples) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, sample := range samples {
		if strings.Contains(read(t, sample), "kind: Queue") {
			plugin(t, "", "lint", "-f", sample).want(0)
		}
	}
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	clean := read(t, shop)
	documents := strings.Split(clean, "---\n")
	var objects []string
	for _, document := range documents {
		object, err := yaml.YAMLToJSON([]byte(document))
		check(t, err)
		objects = append(objects, string(object))
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	check(t, err)
	folder := t.TempDir()
	for index, document := range documents {
		write(t, filepath.Join(folder, fmt.Sprint("part ", index%3), fmt.Sprint("订单", index, ".yml")), document)
	}
	write(t, filepath.Join(folder, "kustomization.yaml"), "resources: [a.yaml]")
	write(t, filepath.Join(folder, "README.md"), "{{ not YAML")
	write(t, filepath.Join(folder, ".git", "x.yaml"), "{{ not YAML")

	want := plugin(t, clean, "graph", "-f", "-", "-o", "json").want(0).out
	for name, variant := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":             "\ufeff---\n" + clean,
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"joined files":    strings.ReplaceAll(clean, "---\n", "\ufeff---\n"),
		"UTF-16":          utf16,
		"empty documents": "---\n" + strings.ReplaceAll(clean, "---\n", "--- # next\n\n# nothing\n---\nnull\n---  \n") + "---",
		"document ends":   strings.ReplaceAll(clean, "---\n", "...\n---\n"),
		"on the marker":   "--- " + strings.Join(objects, "\n--- "),
		"JSON stream":     strings.Join(objects, "\n"),
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(objects, ",") + "]}",
	} {
		if got := plugin(t, variant, "graph", "-f", "-", "-o", "json"); got.out != want {
			t.Errorf("%s reads differently:\n%s%s", name, got.err, got.out)
		}
	}
	if got := plugin(t, "", "graph", "-f", folder, "-f", folder, "-o", "json"); got.out != want {
		t.Errorf("a folder reads differently:\n%s%s", got.err, got.out)
	}
}

func TestImportKeepsTheMeaningAndPassesLint(t *testing.T) {
	for name, file := range map[string]string{"definitions": "testdata/definitions.json", "operator": "testdata/operator.yaml"} {
		imported := plugin(t, "", "import", file).want(0)
		imported.golden(name)
		plugin(t, imported.out, "lint", "-f", "-").want(0)
		asJSON := plugin(t, "\ufeff"+strings.ReplaceAll(read(t, file), "\n", "\r\n"), "import", "-f", "-", "-o", "json", "--strict").want(1)
		if a, b := plugin(t, imported.out, "graph", "-f", "-").want(0), plugin(t, asJSON.out, "graph", "-f", "-").want(0); a.out != b.out {
			t.Errorf("as JSON, %s gives\n%s\nand not\n%s", file, b.out, a.out)
		}
	}
	plugin(t, `{"queues": [{"name": "q", "durable": "sometimes"}]}`, "import", "-").want(2, "<stdin>", "queues[0]")
	plugin(t, strings.Replace(read(t, "testdata/operator.yaml"), "durable: true", "durable: 1", 1), "import", "-").want(2, "<stdin>:27: Queue/orders-queue: spec.durable")
	plugin(t, `{"queues": [{"name": "q"}]}`, "import", "-", "--vhost", "shop", "-b", "other", "-n", "apps").want(0, "kind: VirtualHost", "vhost: shop", "name: other", "namespace: apps")
	plugin(t, "", "import").want(2, "name a file")
	plugin(t, "", "import", shop).want(2, "neither")
}

func TestLintKeepsTenantsWithinTheirWalls(t *testing.T) {
	const head = "---\n{apiVersion: messaging.warren.dev/v1alpha1, "
	broker := func(spec string) string {
		return head + "kind: Broker, metadata: {name: main, namespace: messaging}, spec: {" + spec + "}}\n"
	}
	in := func(namespace, kind, name, fields string) string {
		return strings.Replace(resource(kind, name+", namespace: "+namespace, fields), "{name: main}", "{name: main, namespace: messaging}", 1)
	}
	labelled := func(labels string) string {
		return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + labels + "}}}\n"
	}
	byLabel, open := broker("allowedNamespaces: {matchLabels: {messaging: shared}}"), broker("allowedNamespaces: {}")
	shutOut := []string{"namespace-not-allowed VirtualHost/shop spec.brokerRef", "namespace-not-allowed Queue/orders spec.brokerRef"}
	for name, test := range map[string]struct {
		manifests string
		want      []string
	}{
		"no Broker in sight":  {"", nil},
		"no selector":         {broker(""), shutOut},
		"all namespaces":      {open, nil},
		"labels unknown":      {byLabel, nil},
		"the label":           {byLabel + labelled("messaging: shared"), nil},
		"not the label":       {byLabel + labelled(""), shutOut},
		"its name":            {broker("allowedNamespaces: {matchLabels: {kubernetes.io/metadata.name: shop}}") + labelled(""), nil},
		"another name":        {broker("allowedNamespaces: {matchLabels: {kubernetes.io/metadata.name: bank}}"), shutOut},
		"a bad selector":      {broker("allowedNamespaces: {matchExpressions: [{key: a, operator: Is}]}"), []string{"invalid Broker/main spec.allowedNamespaces.matchExpressions[0].operator"}},
		"an external broker":  {broker("allowedNamespaces: {}, external: {secretName: rabbit}"), shutOut},
		"the default vhost":   {in("shop", "Exchange", "x", ""), []string{"forbidden Exchange/x spec.vhost"}},
		"another's vhost":     {in("bank", "Queue", "q", "vhost: shop"), []string{"forbidden Queue/q spec.vhost"}},
		"the Broker's own":    {in("messaging", "User", "u", "tags: [administrator], permissions: [{vhost: shop}]"), nil},
		"a tenant's own user": {in("shop", "User", "u", "tags: [management], permissions: [{vhost: shop}]"), nil},
		"a prying user": {
			in("bank", "User", "u", "tags: [monitoring], permissions: [{vhost: shop}]"),
			[]string{"forbidden User/u spec.tags", "forbidden User/u spec.permissions[0].vhost"},
		},
	} {
		manifests := test.manifests + in("shop", "VirtualHost", "shop", "") + in("shop", "Queue", "orders", "vhost: shop")
		var got []string
		for _, p := range decode[[]manifest.Problem](plugin(t, manifests, "lint", "-f", "-", "-o", "json").want(min(len(test.want), 1))) {
			got = append(got, p.Rule+" "+p.Resource+" "+p.Field)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAMistakeInALongListHasItsLine(t *testing.T) {
	item := func(name, fields string) string {
		return "- " + strings.TrimPrefix(resource("Queue", name, fields), "---\n")
	}
	list := "kind: List\nitems:\n"
	for i := range 3 {
		list += "# " + strings.Repeat("long ", 10_000) + "\n" + item(fmt.Sprint("q", i), "")
	}
	plugin(t, list+item("last", "colour: red"), "lint", "-f", "-").want(1, "<stdin>:9: Queue/last: spec.colour")
}

func TestWhatCannotBeSeenInAFileIsNamed(t *testing.T) {
	plugin(t, "kind: Queue\nspec:\n\tname: q\n", "lint", "-f", "-").want(1, "<stdin>:3:", "not tabs")
	plugin(t, "apiVersion:\u00a0v1\nkind: Queue\n", "lint", "-f", "-").want(1, "no-break spaces")
	plugin(t, "{\"queues\": [\n{\"name\": \"caf\xe9\"}]}", "import", "-").want(2, "line 2", "UTF-8")
}

func TestYAMLsTrapsAreNamed(t *testing.T) {
	const binding = "apiVersion: messaging.warren.dev/v1alpha1\nkind: Binding\nmetadata: {name: b}\nspec:\n" +
		"  brokerRef: {name: main}\n  source: amq.topic\n  destination: q\n  routingKey: "
	lint := func(key string) result { return plugin(t, binding+key+"\n", "lint", "-f", "-", "--assume", "q") }
	for key, want := range map[string]string{
		"#":                 "<stdin>:8: Binding/b: spec.routingKey: it is empty, because # starts a comment",
		"#.created # all":   "# starts a comment",
		"*.created":         "starts with * in quotes",
		"*created":          "starts with * in quotes",
		"no":                "must be of type string, not boolean: put it in quotes",
		"{{ .Values.key }}": "is a template",
	} {
		lint(key).want(1, want)
	}
	for _, key := range []string{`"#"`, "a.#", "", "# none"} {
		lint(key).want(0)
	}
}

func TestFilesAreNamedWithAFlagAndReadOnce(t *testing.T) {
	plugin(t, "", "lint", shop).want(2, "with -f")
	plugin(t, "", "lint", "-f", shop, "-f", toolbox.Root("cmd", "kubectl-warren", shop)).want(0)
}

func TestOutputThatIsLostIsAFailure(t *testing.T) {
	reader, closed := io.Pipe()
	check(t, reader.Close())
	if status := run(t.Context(), []string{"import", "testdata/definitions.json"}, nil, closed, io.Discard); status != 2 {
		t.Errorf("import exits with %d, want 2", status)
	}
}

func TestLintFollowsDeadLettersThroughWideExchanges(t *testing.T) {
	queue := func(name, fields, source, key string) string {
		return resource("Queue", name, fields) + resource("Binding", name, "source: "+source+", destination: "+name+", routingKey: '"+key+"'")
	}
	const toFanout, toTopic = "deadLetter: {exchange: amq.fanout}", "deadLetter: {exchange: amq.topic}"
	for name, test := range map[string]struct {
		manifests string
		want      []string
	}{
		"each gets its own back": {
			queue("a", toFanout, "amq.fanout", "1") + queue("b", toFanout, "amq.fanout", "2") + queue("c", "", "amq.fanout", "3"),
			[]string{`Queue/a "a" → "a"`, `Queue/b "b" → "b"`},
		},
		"there and back": {
			queue("a", toTopic, "amq.fanout", "") + queue("b", toFanout, "amq.topic", "#") + queue("c", "", "amq.topic", "#"),
			[]string{`Queue/b "a" → "b" → "a"`},
		},
		"entered from outside": {
			resource("Queue", "a", toFanout) + queue("b", toTopic, "amq.fanout", "") + queue("c", toFanout, "amq.topic", "#"),
			[]string{`Queue/c "b" → "c" → "b"`},
		},
		"a retry":     {queue("a", toTopic, "amq.fanout", "") + queue("b", toFanout+", messageTTL: 1s", "amq.topic", "#"), nil},
		"another key": {queue("a", toTopic, "amq.fanout", "x") + queue("b", toFanout, "amq.topic", "y") + queue("c", "", "amq.topic", "x"), nil},
	} {
		var got []string
		for _, p := range decode[[]manifest.Problem](plugin(t, test.manifests, "lint", "-f", "-", "-o", "json").want(min(len(test.want), 1))) {
			_, cycle, _ := strings.Cut(p.Message, ":")
			got = append(got, p.Resource+cycle)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// BenchmarkLintOfAWideFanout should take ten times as long for ten times the queues.
func BenchmarkLintOfAWideFanout(b *testing.B) {
	for _, queues := range []int{1000, 10_000} {
		var manifests strings.Builder
		for i := range queues {
			name := fmt.Sprint("q", i)
			manifests.WriteString(resource("Queue", name, "deadLetter: {exchange: amq.fanout}") + resource("Binding", name, "source: amq.fanout, destination: "+name))
		}
		b.Run(fmt.Sprint(queues), func(b *testing.B) {
			for b.Loop() {
				if status := run(b.Context(), []string{"lint", "-f", "-"}, strings.NewReader(manifests.String()), io.Discard, io.Discard); status != 1 {
					b.Fatalf("lint exits with %d, want 1", status)
				}
			}
		})
	}
}
