package topology

import (
	"math"
	"math/bits"
	"slices"

	"github.com/warren-mq/warren/broker/wire"
)

// Declared is what an object's settings depend on, besides its policies.
type Declared struct {
	Class     Class
	Arguments wire.Table
	// Level is the feature level at which the arguments were accepted. One that
	// only a later level reads stays without effect. Zero is the latest level.
	Level int
	// Managed says that the arguments come from a manifest. They then beat an ordinary policy, and no policy expires the queue.
	Managed bool
	// Subscriber marks the queue of a tenant that only subscribes to the virtual host.
	// Whatever the policies say, it drops its oldest messages and chooses its own dead-letter target.
	Subscriber bool
}

// Source says where a setting came from.
type Source string

// The sources.
const (
	FromArgument       Source = "argument"
	FromManifest       Source = "manifest"
	FromPolicy         Source = "policy"
	FromOperatorPolicy Source = "operator-policy"
)

// Value is one setting that is in force.
type Value struct {
	Setting *Setting
	wire.Value
	Source Source
}

// Effective is the settings that are in force on an object. Each value is one that its setting accepts.
type Effective []Value

// Resolve says which settings an object has, and why. It cannot fail: a value
// that its setting does not accept counts as absent.
func Resolve(object Declared, match Match) Effective {
	// A new leader does this for every queue, so only the settings that something names are looked at.
	named := match.Policy.named() | match.Operator.named()
	for _, field := range object.Arguments {
		named.add(ByArgument(object.Class, field.Name))
	}
	effective := make(Effective, 0, bits.OnesCount64(uint64(named)))
	for ; named != 0; named &= named - 1 {
		s := Settings[bits.TrailingZeros64(uint64(named))]
		if !s.For.Has(object.Class) {
			continue
		}
		if value := object.resolve(s, match); value.set() {
			effective = append(effective, value)
		}
	}
	if _, set := effective.Get(DeadLetterExchange); !set {
		effective = slices.DeleteFunc(effective, func(v Value) bool { return v.Setting == DeadLetterRoutingKey })
	}
	if object.Managed && !object.Subscriber && object.Class != Streams && effective.boundByPolicyAlone() {
		effective = append(effective, Value{Overflow, wire.String("reject-publish"), FromManifest})
	}
	return effective
}

// boundByPolicyAlone reports whether only a policy limits the length, and nothing says what happens there.
// A manifest's default then holds, since dropping must be asked for.
func (e Effective) boundByPolicyAlone() bool {
	bound := false
	for _, value := range e {
		switch limit := value.Setting == MaxLength || value.Setting == MaxBytes; {
		case value.Setting == Overflow, limit && value.Source == FromManifest:
			return false
		case limit:
			bound = true
		}
	}
	return bound
}

func (d *Declared) resolve(s *Setting, match Match) Value {
	own := d.argument(s)
	if d.outOfReach(s) {
		return own
	}
	if d.Class == Streams {
		match = d.streamPolicies(s, match)
	}
	policy, operator := match.Policy.value(s), match.Operator.value(s)
	caps := s.Operator == Lower || s.Operator == Higher
	if d.Managed && own.set() {
		if caps {
			return s.Operator.choose(operator, own)
		}
		return own
	}
	rule := s.Policy
	// RabbitMQ lets a policy's drop-head overrule a quorum queue that asks to refuse. A policy for any type of queue does not.
	wouldDrop := s == Overflow && policy.set() && match.Policy.AnyQueueType && string(policy.Data) == "drop-head"
	if d.Class == QuorumQueues && s.QuorumPolicy != Refused && (!wouldDrop || operator.set()) {
		rule = s.QuorumPolicy
	}
	if d.Class == Streams && s == MaxBytes && policy.set() {
		rule = Replaces
	}
	value := rule.choose(s.Operator.choose(operator, policy), own)
	if caps && s.Policy == Fills {
		return s.Operator.choose(operator, value)
	}
	return value
}

// outOfReach reports whether policies have no say in a setting of this object.
func (d *Declared) outOfReach(s *Setting) bool {
	switch s {
	case Expires:
		return d.Managed
	case Overflow, UniqueIDs, DeduplicationWindow, DeadLetterExchange, DeadLetterRoutingKey, DeadLetterStrategy:
		return d.Subscriber
	default:
		return s.Policy == Refused
	}
}

// Reads reports whether the setting's argument meant anything when the object was declared.
func (d *Declared) Reads(s *Setting) bool {
	return s.Argument != "" && s.For.Has(d.Class) && (d.Level == 0 || s.Level <= d.Level)
}

func (d *Declared) argument(s *Setting) Value {
	value, set := d.Arguments.Get(s.Argument)
	switch {
	case !set || !d.Reads(s) || !s.Accepts(value):
		return Value{}
	case d.Managed:
		return Value{s, value, FromManifest}
	default:
		return Value{s, value, FromArgument}
	}
}

func (m *Matcher) named() rows {
	if m == nil {
		return 0
	}
	return m.keys
}

// value is what a policy, which may be nil, says of a setting.
func (m *Matcher) value(s *Setting) Value {
	if m == nil {
		return Value{}
	}
	value, set := m.Definition.Get(s.Key)
	switch {
	case !set || !s.Accepts(value) || m.Operator && s.Operator == Refused:
		return Value{}
	case m.Operator:
		return Value{s, value, FromOperatorPolicy}
	default:
		return Value{s, value, FromPolicy}
	}
}

func (v Value) set() bool { return v.Setting != nil }

// choose applies the rule to a value and the other that it meets. On a tie the other stands.
func (r Rule) choose(value, other Value) Value {
	switch {
	case !value.set():
		return other
	case !other.set(), r == Replaces, r == Lower && value.size() < other.size(), r == Higher && value.size() > other.size():
		return value
	default:
		return other
	}
}

func (v Value) size() float64 {
	if n, _ := number(v.Value); n >= 0 {
		return n
	}
	return math.Inf(1)
}

// Definition is the two policies merged, without the arguments: RabbitMQ's effective_policy_definition.
func (m Match) Definition() wire.Table {
	definition := wire.Table{}
	for _, s := range Settings {
		if value := s.Operator.choose(m.Operator.value(s), m.Policy.value(s)); value.set() {
			definition = append(definition, wire.Field{Name: s.Key, Value: value.Value})
		}
	}
	return definition
}

// Get returns a setting's value, if it has one.
func (e Effective) Get(s *Setting) (Value, bool) {
	for i := range e {
		if e[i].Setting == s {
			return e[i], true
		}
	}
	return Value{}, false
}

// Int returns a whole number, or unset.
func (e Effective) Int(s *Setting, unset int64) int64 {
	value, _ := e.Get(s)
	if n, ok := value.Int(); ok {
		return n
	}
	return unset
}

// Number returns a number, or 0.
func (e Effective) Number(s *Setting) float64 {
	value, _ := e.Get(s)
	n, _ := number(value.Value)
	return n
}

// Bool returns a boolean, or false.
func (e Effective) Bool(s *Setting) bool {
	value, _ := e.Get(s)
	b, _ := value.Bool()
	return b
}

// Text returns a text, or nil.
func (e Effective) Text(s *Setting) *string {
	if value, set := e.Get(s); set {
		return new(string(value.Data))
	}
	return nil
}

// Choice returns one of the setting's choices, which is the first unless another is in force.
func (e Effective) Choice(s *Setting) string {
	value, _ := e.Get(s)
	for _, choice := range s.Choices {
		if choice == string(value.Data) {
			return choice
		}
	}
	return s.Choices[0]
}

// Over returns the arguments that would give an object these settings with no policy.
func (e Effective) Over(arguments wire.Table) wire.Table {
	for _, value := range e {
		if own, set := arguments.Get(value.Setting.Argument); !set || !own.Equal(value.Value) {
			arguments = arguments.With(value.Setting.Argument, value.Value)
		}
	}
	return arguments
}
