package topology

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

func table(t *testing.T, text string) (fields wire.Table) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+text+"}"), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestResolve(t *testing.T) {
	classic, quorum := Declared{Class: ClassicQueues}, Declared{Class: QuorumQueues}
	managed, subscriber := Declared{Class: QuorumQueues, Managed: true}, Declared{Class: QuorumQueues, Managed: true, Subscriber: true}
	for name, c := range map[string]struct {
		object                            Declared
		arguments, policy, operator, want string
	}{
		"the lowest limit wins":         {classic, `"x-max-length": 5, "x-message-ttl": 9`, `"max-length": 7, "message-ttl": 8`, `"expires": 3`, "expires=3 operator-policy, message-ttl=8 policy, max-length=5 argument"},
		"a negative limit is none":      {quorum, `"x-delivery-limit": -1`, `"delivery-limit": 9`, `"delivery-limit": -1`, "delivery-limit=9 policy"},
		"overflow of a classic queue":   {classic, `"x-overflow": "drop-head"`, `"overflow": "reject-publish"`, ``, "overflow=drop-head argument"},
		"overflow of a quorum queue":    {quorum, `"x-overflow": "drop-head"`, `"overflow": "reject-publish"`, ``, "overflow=reject-publish policy"},
		"dead letters, key by key":      {classic, `"x-dead-letter-exchange": "a"`, `"dead-letter-exchange": "b", "dead-letter-routing-key": "k"`, ``, "dead-letter-exchange=a argument, dead-letter-routing-key=k policy"},
		"a key with no exchange":        {classic, ``, `"dead-letter-routing-key": "k"`, ``, ""},
		"an operator caps everything":   {classic, `"x-deduplication-window": 9`, `"deduplication-window": 1`, `"deduplication-window": 5`, "deduplication-window=5 operator-policy"},
		"a policy only fills a window":  {classic, `"x-deduplication-window": 9`, `"deduplication-window": 1`, ``, "deduplication-window=9 argument"},
		"a manifest beats a policy":     {managed, `"x-message-ttl": 9`, `"message-ttl": 1, "delivery-limit": 2`, ``, "message-ttl=9 manifest, delivery-limit=2 policy"},
		"an operator caps a manifest":   {managed, `"x-message-ttl": 9`, `"message-ttl": 1`, `"message-ttl": 5`, "message-ttl=5 operator-policy"},
		"no policy expires a managed":   {managed, ``, `"expires": 1`, `"expires": 1`, ""},
		"a managed queue refuses":       {managed, ``, `"max-length": 1`, ``, "max-length=1 policy, overflow=reject-publish manifest"},
		"a subscriber never refuses":    {subscriber, `"x-max-length-bytes": 9`, `"overflow": "reject-publish", "dead-letter-exchange": "x", "message-deduplication": true`, `"overflow": "reject-publish"`, "max-length-bytes=9 manifest"},
		"a bad stored value is absent":  {classic, `"x-max-length": "junk"`, `"max-length": 3`, ``, "max-length=3 policy"},
		"a later name stays inert":      {Declared{Class: ClassicQueues, Level: 1}, `"x-delayed-retry-jitter": 5`, ``, ``, ""},
		"a queue's limit is not shared": {Declared{Class: DelayedExchanges}, `"x-max-length": 5`, `"max-length": 1, "alternate-exchange": "a"`, ``, "alternate-exchange=a policy, max-delayed-messages=5 argument"},
	} {
		c.object.Arguments = table(t, c.arguments)
		match := Match{NewMatcher(Policy{Definition: table(t, c.policy)}), NewMatcher(Policy{Definition: table(t, c.operator), Operator: true})}
		var got []string
		for _, value := range Resolve(c.object, match) {
			got = append(got, fmt.Sprintf("%s=%s %s", value.Setting.Key, value.Value, value.Source))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAResourcesDropHeadYieldsToAQueueThatRefuses(t *testing.T) {
	queue := Declared{Class: QuorumQueues, Arguments: table(t, `"x-overflow": "reject-publish"`)}
	for anyType, want := range map[bool]Source{true: FromArgument, false: FromPolicy} {
		policy := NewMatcher(Policy{Definition: table(t, `"overflow": "drop-head"`), AnyQueueType: anyType})
		if got := Resolve(queue, Match{Policy: policy})[0].Source; got != want {
			t.Errorf("for any type of queue: %t; the %s decides, want the %s", anyType, got, want)
		}
	}
}

func TestTheBestMatchThatSuitsTheQueueWins(t *testing.T) {
	ttl, limit := table(t, `"message-ttl": 1`), table(t, `"delivery-limit": 1`)
	set := NewPolicySet(
		NewMatcher(Policy{Name: "everywhere", Definition: ttl}),
		NewMatcher(Policy{VHost: "/", Name: "own", Pattern: "^a", ApplyTo: ToQueues, Definition: ttl}),
		NewMatcher(Policy{VHost: "/", Name: "quorum", Pattern: "b$", ApplyTo: ToQueues, Definition: limit, Priority: 2}),
		NewMatcher(Policy{VHost: "/", Name: "typed", Pattern: "c$", Definition: limit, Priority: 2, AnyQueueType: true}),
		NewMatcher(Policy{VHost: "/", Name: "cap", Pattern: "^ab$", ApplyTo: ToQuorumQueues, Definition: ttl, Operator: true}),
	)
	for _, c := range []struct {
		class      Class
		name, want string
	}{
		{ClassicQueues, "ab", "own "}, {QuorumQueues, "ab", "quorum cap"}, {ClassicQueues, "ac", "typed "},
		{PlainExchanges, "ab", "everywhere "}, {PlainExchanges, "", " "},
	} {
		if policy, operator := set.Match(c.class, c.name).Names(); policy+" "+operator != c.want {
			t.Errorf("%+v got %q and %q", c, policy, operator)
		}
	}
}

func TestABadPolicyIsRefusedByName(t *testing.T) {
	for want, p := range map[string]Policy{
		"pattern: \"(\" is not":                          {Name: "p", Pattern: "(", Definition: table(t, `"expires": 1`)},
		"apply-to: \"topics\"":                           {Name: "p", ApplyTo: "topics", Definition: table(t, `"expires": 1`)},
		"definition: no policy provided":                 {Name: "p"},
		"ha-mode: [{<<\"ha-mode\">>,<<\"all\">>}] are":   {Name: "p", Definition: table(t, `"ha-mode": "all"`)},
		"queue-type: ":                                   {Name: "p", Definition: table(t, `"queue-type": "quorum"`)},
		"message-ttl: -1 is not a valid message TTL":     {Name: "p", Definition: table(t, `"message-ttl": -1`)},
		"dead-letter-exchange: [{<<\"dead-letter-exchan": {Name: "p", Operator: true, Definition: table(t, `"dead-letter-exchange": "x"`)},
	} {
		if err := p.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s…", err, want)
		}
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	if len(Settings) > 64 {
		t.Error("the table has more rows than a set of rows has bits")
	}
	for _, s := range Settings {
		switch {
		case ByKey(s.Key) != s, s.Argument != "" && ByArgument(s.For, s.Argument) != s:
			t.Errorf("%s shares a name with another setting", s.Key)
		case !s.Ignored && (s.Help == "" || s.Argument == ""), s.Kind == Choice && len(s.Choices) == 0:
			t.Errorf("%s lacks its help, its argument or its choices", s.Key)
		case s != Type && (s.Policy == Refused || s.noun == "" && s.Kind != Unchecked):
			t.Errorf("%s cannot be a policy's key, or has no noun for a bad value", s.Key)
		}
	}
}

func TestListsOfNamesMatchAsTheirExpressionsDo(t *testing.T) {
	names := []string{"a.b", "a|b", `a\`, "(x)", "日本"}
	for i := range 2000 {
		names = append(names, fmt.Sprint("queue-", i))
	}
	patterns := NamePatterns(names)
	for _, name := range append(names, "axb", "a", "b", "x", "", "queue-1x") {
		matches := 0
		for _, expr := range patterns {
			if listedNames(expr)[name] {
				matches++
			}
		}
		if listed := strings.HasPrefix(name, "queue-") && name != "queue-1x" || strings.ContainsAny(name, `.|\(日`); listed != (matches == 1) {
			t.Fatalf("%q matches %d of %d patterns", name, matches, len(patterns))
		}
	}
	for _, expr := range append(patterns, `^(?:a)|(b)$`, `^(?:a.b)$`, `^(?:a\d|)$`) {
		pattern, err := CompilePattern(expr)
		if err != nil {
			t.Fatal(err)
		}
		reference := regexp.MustCompile(expr)
		for _, name := range []string{"a.b", "axb", "a|b", `a\`, "(x)", "a1", "ab", "", "日本", "queue-7"} {
			if pattern.Match(name) != reference.MatchString(name) || pattern.MatchBytes([]byte(name)) != reference.MatchString(name) {
				t.Errorf("%.30q and %q", expr, name)
			}
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ expr, yes, no string }{
		{`rde`, "orders", "odrers"},
		{`^(a|b)\.`, "b.x", "ab.x"},
		{`^(?!amq\.).*`, "my.amq.x", "amq.direct"},
		{`^(?!amq\.|tmp).+$`, "a.tmp", "tmp1"},
		{`^(?!a\)b)a`, "a)c", "a)b"},
		{`^(?!x)y`, "yx", "zy"},
	} {
		p, err := CompilePattern(c.expr)
		if err != nil || !p.Match(c.yes) || p.Match(c.no) {
			t.Errorf("%s should match %q and not %q (error: %v)", c.expr, c.yes, c.no, err)
		}
	}
}
