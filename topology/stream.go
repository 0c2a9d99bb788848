package topology

import (
	"fmt"
	"strconv"

	"github.com/warren-mq/warren/broker/wire"
)

const (
	maxAgeKey      = "max-age"
	segmentSizeKey = "stream-max-segment-size-bytes"
	filterSizeKey  = "stream-filter-size-bytes"
)

// MaxAge is the one setting that only streams have. Their size is bounded by MaxBytes.
var MaxAge = &Setting{
	Key: maxAgeKey, Argument: "x-max-age", Field: "retention.maxAge", For: Streams,
	Kind: Text, Policy: Replaces, Excludes: Queues, Compared: true, Level: 2, noun: "max age",
	Help: "How long a stream keeps a message: a number and one of the units s, m, h, D, M and Y, such as 7D.",
}

// RetainedBytesField is the field that sets MaxBytes on a stream.
const RetainedBytesField = "retention.maxBytes"

// ageUnits are RabbitMQ's, in milliseconds, longest first. A month is 30 days, and a year 365.
var ageUnits = []struct {
	letter byte
	length int64
}{{'Y', 365 * day}, {'M', 30 * day}, {'D', day}, {'h', 3_600_000}, {'m', 60_000}, {'s', 1000}}

const (
	day = 86_400_000
	// longestAge keeps sums of times from overflowing.
	longestAge = 1000 * 365 * day
)

// ParseAge reads an age such as 7D or 90s, as milliseconds.
func ParseAge(text string) (age int64, ok bool) {
	last := len(text) - 1
	for _, unit := range ageUnits {
		if last > 0 && text[last] == unit.letter {
			count, err := strconv.ParseUint(text[:last], 10, 63)
			return min(int64(count), longestAge/unit.length) * unit.length, err == nil && count > 0
		}
	}
	return 0, false
}

func isAge(value wire.Value) bool {
	_, ok := ParseAge(string(value.Data))
	return ok
}

// FormatAge writes an age in days, or else in the longest unit that fits. It is not ok unless the age is whole seconds.
func FormatAge(age int64) (text string, ok bool) {
	for _, unit := range ageUnits {
		if unit.length <= day && age > 0 && age%unit.length == 0 {
			return fmt.Sprintf("%d%c", age/unit.length, unit.letter), true
		}
	}
	return "", false
}

// Age returns a setting that ParseAge reads, or unset.
func (e Effective) Age(s *Setting, unset int64) int64 {
	value, _ := e.Get(s)
	if age, ok := ParseAge(string(value.Data)); ok {
		return age
	}
	return unset
}

// onlyForQueues reports whether queues have the setting and streams do not.
func (s *Setting) onlyForQueues() bool { return s.For&AllQueues == Queues }

// OfAnotherType is the reason that an argument of another type of queue is refused with.
const OfAnotherType = "of another queue type"

// checkStreamArgument refuses, in RabbitMQ's words, what the table's bounds do not.
func checkStreamArgument(field wire.Field) error {
	s := ByArgument(AllQueues, field.Name)
	n, isNumber := field.Value.Int()
	switch {
	case s == nil:
	case s.onlyForQueues():
		return &ArgumentError{field.Name, OfAnotherType}
	case isNumber && s.Key == segmentSizeKey && n > s.Max:
		return &SentenceError{"Exceeded max value for " + field.Name}
	case isNumber && s.Key == filterSizeKey && (n < s.Min || n > s.Max):
		return &SentenceError{"Invalid value for  " + field.Name}
	}
	return nil
}

// SentenceError is a bad argument that RabbitMQ refuses with a sentence of its own.
type SentenceError struct{ Sentence string }

func (e *SentenceError) Error() string { return e.Sentence }

// streamPolicies leaves out the policies that may not set a stream's size. One that was written for queues
// makes a managed queue refuse more, so it must not make a managed stream drop its history.
func (d *Declared) streamPolicies(s *Setting, match Match) Match {
	if s != MaxBytes || !d.Managed {
		return match
	}
	if match.Policy != nil && match.Policy.Classes().Has(Queues) {
		match.Policy = nil
	}
	if match.Operator != nil && match.Operator.Classes().Has(Queues) {
		match.Operator = nil
	}
	return match
}
