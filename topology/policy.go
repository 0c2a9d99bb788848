package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/wire"
)

// MaxPolicies bounds the policies of one virtual host, since matching costs policies times objects.
const MaxPolicies = 5000

// Policy gives settings to the queues and exchanges whose names match it. Its JSON is RabbitMQ's.
type Policy struct {
	// VHost is empty for a policy that covers every virtual host.
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	// Pattern is an unanchored regular expression. The empty one matches every name.
	Pattern    string     `json:"pattern"`
	ApplyTo    ApplyTo    `json:"apply-to"`
	Definition wire.Table `json:"definition"`
	Priority   int64      `json:"priority"`
	// Operator makes it an operator policy, which caps arguments and ordinary policies. The two kinds have separate names.
	Operator bool `json:"operator,omitempty"`
	// AnyQueueType makes it match a queue whose type lacks one of its keys in RabbitMQ, as classic queues lack delivery-limit.
	AnyQueueType bool `json:"any-queue-type,omitempty"`
}

// ApplyTo says which objects a policy is for. Empty is ToAll.
type ApplyTo string

// The values of ApplyTo.
const (
	ToAll           ApplyTo = "all"
	ToExchanges     ApplyTo = "exchanges"
	ToQueues        ApplyTo = "queues"
	ToClassicQueues ApplyTo = "classic_queues"
	ToQuorumQueues  ApplyTo = "quorum_queues"
	ToStreams       ApplyTo = "streams"
)

var appliesTo = map[ApplyTo]Class{
	"": AllQueues | Exchanges, ToAll: AllQueues | Exchanges, ToExchanges: Exchanges,
	ToQueues: AllQueues, ToClassicQueues: ClassicQueues, ToQuorumQueues: QuorumQueues, ToStreams: Streams,
}

func (p *Policy) String() string {
	kind := "policy"
	if p.Operator {
		kind = "operator policy"
	}
	if p.VHost == "" {
		return fmt.Sprintf("%s '%s' for every vhost", kind, p.Name)
	}
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, p.Name, p.VHost)
}

// Equal reports whether the two say the same.
func (p *Policy) Equal(other *Policy) bool {
	sameField := func(a, b wire.Field) bool { return a.Name == b.Name && a.Value.Equal(b.Value) }
	return p.VHost == other.VHost && p.Name == other.Name && p.Pattern == other.Pattern && p.Priority == other.Priority &&
		cmp.Or(p.ApplyTo, ToAll) == cmp.Or(other.ApplyTo, ToAll) && p.Operator == other.Operator && p.AnyQueueType == other.AnyQueueType &&
		slices.EqualFunc(p.Definition.Sorted(), other.Definition.Sorted(), sameField)
}

// Classes is the classes of object that the policy can match.
func (p *Policy) Classes() Class {
	classes := appliesTo[p.ApplyTo]
	// One that names a type of queue means it, whatever its keys.
	if p.ApplyTo == ToClassicQueues || p.ApplyTo == ToQuorumQueues || p.ApplyTo == ToStreams {
		return classes
	}
	for _, field := range p.Definition {
		s := ByKey(field.Name)
		if s != nil && s.onlyForQueues() {
			classes &^= Streams
		}
		if s != nil && !p.AnyQueueType {
			classes &^= s.Excludes
		}
	}
	return classes
}

// PolicyError is a bad policy. Field is "name", "pattern", "apply-to", "definition" or a key, and Reason is in RabbitMQ's words.
type PolicyError struct {
	Field, Reason string
}

func (e *PolicyError) Error() string { return e.Field + ": " + e.Reason }

// Validate refuses a bad policy with a *PolicyError.
func (p *Policy) Validate() error {
	if p.Name == "" || len(p.Name) > wire.MaxShortString || !utf8.ValidString(p.Name) {
		return &PolicyError{"name", fmt.Sprintf("it must be UTF-8 of 1 to %d bytes", wire.MaxShortString)}
	}
	if _, err := p.compile(); err != nil {
		return &PolicyError{"pattern", fmt.Sprintf("%.80q is not a valid regular expression: %v", p.Pattern, err)}
	}
	if _, known := appliesTo[p.ApplyTo]; !known {
		return &PolicyError{"apply-to", fmt.Sprintf("%.40q is unrecognised; it should be one of all, exchanges, queues, classic_queues, quorum_queues and streams", p.ApplyTo)}
	}
	if len(p.Definition) == 0 {
		return &PolicyError{"definition", "no policy provided"}
	}
	for _, field := range p.Definition {
		if err := CheckKey(field.Name, field.Value, p.Operator); err != nil {
			return err
		}
	}
	return nil
}

// CheckKey refuses one entry of a policy's definition with a *PolicyError.
func CheckKey(key string, value wire.Value, operator bool) error {
	switch s := ByKey(key); {
	case s == nil || s.Policy == Refused || operator && s.Operator == Refused:
		return &PolicyError{key, fmt.Sprintf("[{<<%q>>,%s}] are not recognised policy settings", key, erlangTerm(value))}
	case !s.Accepts(value):
		return &PolicyError{key, fmt.Sprintf("%s is not a valid %s", erlangTerm(value), s.noun)}
	}
	return nil
}

// erlangTerm writes the start of a value as RabbitMQ's refusals do.
func erlangTerm(value wire.Value) string {
	if value.IsText() {
		return fmt.Sprintf("<<%.80q>>", value.Data)
	}
	return fmt.Sprintf("%.80s", value)
}

func (p *Policy) compile() (Pattern, error) { return CompilePattern(cmp.Or(p.Pattern, ".*")) }

// Matcher is a policy that is ready for matching. It never changes.
type Matcher struct {
	Policy
	pattern Pattern
	classes Class
	keys    rows
}

// NewMatcher compiles a policy. One whose pattern does not compile matches nothing.
func NewMatcher(p Policy) *Matcher {
	pattern, _ := p.compile()
	m := &Matcher{Policy: p, pattern: pattern, classes: p.Classes()}
	for _, field := range p.Definition {
		m.keys.add(ByKey(field.Name))
	}
	return m
}

// Matches reports whether the policy would govern an object if no other did.
func (m *Matcher) Matches(class Class, name string) bool {
	return m.classes.Has(class) && m.pattern.Match(name)
}

// PolicySet is the policies that compete for one virtual host's objects, best first. Its methods never change it.
type PolicySet []*Matcher

// NewPolicySet orders policies by priority. Among equals, a virtual host's own come first, and then names decide.
func NewPolicySet(matchers ...*Matcher) PolicySet {
	return slices.SortedFunc(slices.Values(matchers), func(a, b *Matcher) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(b.VHost, a.VHost), strings.Compare(a.Name, b.Name))
	})
}

// Match is the policy and the operator policy that govern an object. Either may be nil.
type Match struct {
	Policy, Operator *Matcher
}

// Match finds the policies of an object. None governs the default exchange.
func (set PolicySet) Match(class Class, name string) Match { return set.match(class, name, false) }

// MatchSubscriber is Match for a subscriber's queue. The virtual host's ordinary policies are
// its owner's, and pass it by, so that neither tenant can cost the other messages or a policy.
func (set PolicySet) MatchSubscriber(class Class, name string) Match {
	return set.match(class, name, true)
}

func (set PolicySet) match(class Class, name string, subscriber bool) Match {
	var match Match
	if name == "" {
		return match
	}
	for _, m := range set {
		best := &match.Policy
		if m.Operator {
			best = &match.Operator
		} else if subscriber && m.VHost != "" {
			continue
		}
		if *best == nil && m.Matches(class, name) {
			*best = m
		}
	}
	return match
}

// Names returns the names of the two policies, with "" for one that is missing.
func (m Match) Names() (policy, operator string) {
	if m.Policy != nil {
		policy = m.Policy.Name
	}
	if m.Operator != nil {
		operator = m.Operator.Name
	}
	return policy, operator
}
