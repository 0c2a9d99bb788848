package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// Setting is one row of the table of settings.
type Setting struct {
	// Key names it in a policy and wherever effective settings are shown.
	Key string
	// Argument names it in a declare. It is empty if only a policy can set it.
	Argument string
	// Field is its path in the spec of a Queue or an Exchange, if it has one.
	Field string
	// For is the classes of object that have the setting.
	For Class

	Kind Kind
	// Min and Max bound a number. Choices lists the values of a Choice, the default first.
	Min, Max int64
	Choices  []string

	// Policy says how a policy's value meets the argument, and QuorumPolicy overrides that on a quorum queue.
	Policy, QuorumPolicy Rule
	// Operator says how an operator policy's value meets an ordinary policy's.
	Operator Rule
	// Excludes is the queues that lack the key in RabbitMQ, where a policy that has it passes them by.
	Excludes Class

	// Compared says that a second declare must repeat the argument.
	Compared bool
	// Ignored marks a setting of RabbitMQ's that is accepted and changes nothing.
	Ignored bool
	// Level is the feature level that first read the argument, if later than the first.
	Level int
	// Help is one sentence for a form.
	Help string

	// badChoice and noun are RabbitMQ's words for a bad argument and for a bad value in a policy.
	badChoice, noun string
	// row is its place in the table.
	row int
}

// Kind is the type of a setting's value.
type Kind string

// The kinds of value.
const (
	Count        Kind = "count"
	Milliseconds Kind = "milliseconds"
	Bytes        Kind = "bytes"
	Percent      Kind = "percent"
	Number       Kind = "number" // may have a fraction
	Text         Kind = "text"   // a name or a routing key
	Choice       Kind = "choice"
	Boolean      Kind = "boolean"
	Unchecked    Kind = "unchecked"
)

// Rule decides between a value and another that has less authority.
type Rule uint8

// The rules. A negative number means no limit, so it is above every other.
const (
	Refused  Rule = iota // the key is not allowed in this kind of policy
	Fills                // the value counts only where there is no other
	Replaces             // the value wins
	Lower                // the lower number wins
	Higher               // the higher number wins
)

// ArgumentError is a bad argument, with the reason in RabbitMQ's words.
type ArgumentError struct {
	Name, Reason string
}

func (e *ArgumentError) Error() string { return fmt.Sprintf("invalid arg '%s': %s", e.Name, e.Reason) }

// rows is a set of settings, with a bit for each row of the table.
type rows uint64

func (r *rows) add(s *Setting) {
	if s != nil && !s.Ignored {
		*r |= 1 << s.row
	}
}

// ByKey finds a setting by its key, or returns nil.
func ByKey(key string) *Setting { return byKey[key] }

// ByArgument finds the setting that an argument makes on objects of a class, or returns nil.
func ByArgument(class Class, argument string) *Setting {
	for _, s := range byArgument[argument] {
		if s.For.Has(class) {
			return s
		}
	}
	return nil
}

var byKey, byArgument = index()

func index() (map[string]*Setting, map[string][]*Setting) {
	keys, arguments := map[string]*Setting{}, map[string][]*Setting{}
	for row, s := range Settings {
		s.row, keys[s.Key] = row, s
		if s.Argument != "" {
			arguments[s.Argument] = append(arguments[s.Argument], s)
		}
	}
	return keys, arguments
}

// Check refuses the arguments of a new object with an *ArgumentError or a *SentenceError. It ignores those that it does not know.
func Check(class Class, arguments wire.Table) error {
	for _, field := range arguments {
		if class == Streams {
			if err := checkStreamArgument(field); err != nil {
				return err
			}
		}
		if s := ByArgument(class, field.Name); s != nil {
			if reason := s.fault(field.Value); reason != "" {
				return &ArgumentError{field.Name, reason}
			}
		}
	}
	has := func(s *Setting) bool {
		_, set := arguments.Get(s.Argument)
		return set
	}
	switch {
	case class.Has(Queues) && has(DeadLetterRoutingKey) && !has(DeadLetterExchange):
		return &ArgumentError{DeadLetterRoutingKey.Argument, "routing_key_but_no_dlx_defined"}
	case class == DeduplicatingExchanges && !has(CacheSize):
		return &ArgumentError{CacheSize.Argument, "missing"}
	}
	return nil
}

// Newest returns the setting among the arguments that needs the highest feature level, or nil if the first will do.
func Newest(class Class, arguments wire.Table) *Setting {
	var newest *Setting
	for _, field := range arguments {
		if s := ByArgument(class, field.Name); s != nil && s.Level > 1 && (newest == nil || s.Level > newest.Level) {
			newest = s
		}
	}
	return newest
}

// Accepts reports whether the setting can have the value.
func (s *Setting) Accepts(value wire.Value) bool { return s.fault(value) == "" }

// fault says what is wrong with a value, or returns "".
func (s *Setting) fault(value wire.Value) string {
	switch s.Kind {
	case Unchecked:
		return ""
	case Boolean:
		if value.Kind != wire.KindBool {
			return unacceptable(value)
		}
		return ""
	case Text, Choice:
		return s.textFault(value)
	case Number:
		switch n, ok := number(value); {
		case !ok:
			return unacceptable(value)
		case n < float64(s.Min) || n > float64(s.Max):
			return fmt.Sprintf("must be from %d to %d, not %s", s.Min, s.Max, value)
		}
		return ""
	default:
		return s.integerFault(value)
	}
}

func unacceptable(value wire.Value) string { return fmt.Sprintf("{unacceptable_type,%s}", value.Kind) }

func (s *Setting) textFault(value wire.Value) string {
	switch {
	case value.Kind != wire.KindString:
		return unacceptable(value)
	case len(value.Data) > wire.MaxShortString:
		return fmt.Sprintf("{value_too_long,%d}", len(value.Data))
	case s.Key == maxAgeKey && !isAge(value):
		return "invalid_max_age"
	case s.Key == groupByKey:
		return groupByFault(string(value.Data))
	case s.Kind == Text || slices.Contains(s.Choices, string(value.Data)):
		return ""
	case s.Key != typeKey:
		return s.badChoice
	default:
		return fmt.Sprintf(`"unsupported queue type '%s'"`, value.Data)
	}
}

// groupByFault refuses a header's name with a space at either end, since "header: id" would silently group nothing.
func groupByFault(value string) string {
	name, inHeader := strings.CutPrefix(value, ByHeader)
	if value == ByRoutingKey || inHeader && name != "" && name == strings.TrimSpace(name) {
		return ""
	}
	return fmt.Sprintf("must be routingKey or header:NAME, not %.80q", value)
}

func (s *Setting) integerFault(value wire.Value) string {
	switch n, ok := value.Int(); {
	case !ok:
		return fmt.Sprintf(`"expected integer, got %s"`, value.Kind)
	case n == 0 && s.Min > 0:
		return "{value_zero,0}"
	case n < s.Min:
		return fmt.Sprintf("{value_negative,%d}", n)
	case n > s.Max && s.Key == priorityKey:
		return fmt.Sprintf("{max_value_exceeded,%d}", n)
	case n > s.Max:
		return fmt.Sprintf("{value_too_large,%d}", n)
	}
	return ""
}

func number(value wire.Value) (float64, bool) {
	if n, ok := value.Int(); ok {
		return float64(n), true
	}
	return value.Float()
}
