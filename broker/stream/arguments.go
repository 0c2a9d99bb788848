package stream

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// The arguments of basic.consume.
const (
	OffsetArgument          = "x-stream-offset"
	FilterArgument          = "x-stream-filter"
	MatchUnfilteredArgument = "x-stream-match-unfiltered"
	NameArgument            = "x-stream-consumer-name"
)

// Arguments lists those, which no other type of queue takes.
var Arguments = []string{OffsetArgument, FilterArgument, MatchUnfilteredArgument, NameArgument}

// The headers of messages: the one that each delivery gains, and the one that filters look at.
const (
	OffsetHeader = "x-stream-offset"
	FilterHeader = "x-stream-filter-value"
)

// MaxFilterValues bounds the values that one consumer asks for.
const MaxFilterValues = 1000

// Start says where to begin in a stream. The zero value is at the next message.
type Start struct {
	kind startKind
	// value is an offset, or a time in Unix milliseconds.
	value int64
}

type startKind uint8

const (
	atNext startKind = iota
	atLast
	atOffset
	atTime
)

// Oldest is the start of a stream.
var Oldest = Start{kind: atOffset}

// ParseStart reads a value of x-stream-offset. An age counts back from now.
func ParseStart(value wire.Value, now int64) (start Start, ok bool) {
	if value.Kind == wire.KindTimestamp {
		return Start{atTime, int64(min(binary.BigEndian.Uint64(value.Data), math.MaxInt64/1000)) * 1000}, true
	}
	if offset, isNumber := value.Int(); isNumber {
		return Start{atOffset, max(offset, 0)}, true
	}
	switch text := string(value.Data); {
	case !value.IsText():
		return Start{}, false
	case text == "first":
		return Oldest, true
	case text == "last":
		return Start{kind: atLast}, true
	case text == "next":
		return Start{}, true
	default:
		age, isAge := topology.ParseAge(text)
		return Start{atTime, now - age}, isAge
	}
}

// Time returns the time to start at, if that is what the start is.
func (s Start) Time() (since int64, ok bool) { return s.value, s.kind == atTime }

// Since starts at the first message that arrived at or after a time, in Unix milliseconds.
func Since(time int64) Start { return Start{atTime, time} }

// AtNumber starts at the message with a number, such as Search returns.
func AtNumber(seq uint64) Start { return Start{atOffset, int64(seq - 1)} }

// Number is that of the message at a start, which must not be a time.
func (s *Stream) Number(start Start) uint64 {
	switch start.kind {
	case atOffset:
		return s.clamp(uint64(start.value) + 1)
	case atLast:
		return s.clamp(s.next - 1)
	default:
		return s.next
	}
}

// Filter picks messages by their FilterHeader. The zero value picks all.
type Filter struct {
	values     map[string]struct{}
	unfiltered bool
}

// Matches reports whether the filter picks a message.
func (f *Filter) Matches(properties wire.Properties) bool {
	if f.values == nil {
		return true
	}
	value, set := properties.Headers().Get(FilterHeader)
	if !set || !value.IsText() {
		return f.unfiltered
	}
	_, wanted := f.values[string(value.Data)]
	return wanted
}

func (f *Filter) memory() (size int64) {
	for value := range f.values {
		size += 64 + int64(len(value))
	}
	return size
}

// Request is what the arguments of basic.consume ask of a stream.
type Request struct {
	Start  Start
	Filter Filter
	Name   string
}

// ParseRequest reads a consumer's arguments. Any error is a *topology.ArgumentError.
func ParseRequest(arguments wire.Table, now int64) (r Request, err error) {
	for _, field := range arguments {
		value, reason := field.Value, ""
		switch field.Name {
		case OffsetArgument:
			var ok bool
			r.Start, ok = ParseStart(value, now)
			if !ok {
				reason = fmt.Sprintf("{invalid_stream_offset_arg,%.80s}", value)
			}
		case FilterArgument:
			r.Filter.values, reason = parseFilter(value)
		case MatchUnfilteredArgument:
			var ok bool
			r.Filter.unfiltered, ok = value.Bool()
			if !ok {
				reason = fmt.Sprintf("{unacceptable_type,%s}", value.Kind)
			}
		case NameArgument:
			r.Name = string(value.Data)
			if !value.IsText() || !ValidName(r.Name) {
				reason = NameRule
			}
		}
		if reason != "" {
			return Request{}, &topology.ArgumentError{Name: field.Name, Reason: reason}
		}
	}
	return r, nil
}

// NameRule says what ValidName asks.
const NameRule = "a consumer's name must be UTF-8 text of 1 to 255 bytes"

// ValidName reports whether a position can have a name.
func ValidName(name string) bool {
	return name != "" && len(name) <= wire.MaxShortString && utf8.ValidString(name)
}

func parseFilter(value wire.Value) (values map[string]struct{}, reason string) {
	const wrongType = "it must be a string or an array of strings"
	if value.IsText() {
		return map[string]struct{}{string(value.Data): {}}, ""
	}
	if value.Kind != wire.KindArray {
		return nil, wrongType
	}
	for item := range value.Items() {
		if !item.IsText() {
			return nil, wrongType
		}
		if values == nil {
			values = map[string]struct{}{}
		}
		values[string(item.Data)] = struct{}{}
		if len(values) > MaxFilterValues {
			return nil, fmt.Sprintf("it has more than %d values", MaxFilterValues)
		}
	}
	return values, ""
}
