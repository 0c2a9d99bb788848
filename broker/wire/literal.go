package wire

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A literal is a value as people read and type it. Unlike JSON, it keeps all that Equal tells apart:
//
//	"text"  7  7.0  true  null  0x00ff  decimal(2.50)  timestamp(2030-01-02T03:04:05Z)  [1, "a"]  {name=1}

// Literal writes the value so that ParseTable reads an equal one.
func (v Value) Literal() string {
	if f, ok := v.Float(); ok {
		text := strconv.FormatFloat(f, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	}
	switch v.Kind {
	case KindString, KindBytes:
		if v.Kind == KindBytes || !utf8.Valid(v.Data) {
			return "0x" + hex.EncodeToString(v.Data)
		}
		return strconv.Quote(string(v.Data))
	case KindDecimal:
		scale := int(v.Data[0])
		digits := fmt.Sprintf("%0*d", scale+1, binary.BigEndian.Uint32(v.Data[1:]))
		return "decimal(" + strings.TrimSuffix(digits[:len(digits)-scale]+"."+digits[len(digits)-scale:], ".") + ")"
	case KindTimestamp:
		// Some clients give milliseconds, which would be a year of five digits.
		const year10000 = 253402300800
		if seconds := binary.BigEndian.Uint64(v.Data); seconds < year10000 {
			return "timestamp(" + time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339) + ")"
		}
		return "timestamp(" + v.String() + ")"
	case KindArray:
		var items []string
		for item := range v.Items() {
			items = append(items, item.Literal())
		}
		return "[" + strings.Join(items, ", ") + "]"
	case KindTable:
		return "{" + v.Table().Table().Literal() + "}"
	default:
		return v.String()
	}
}

// Literal writes the table as name=value, with commas between.
func (t Table) Literal() string {
	fields := make([]string, len(t))
	for i, field := range t {
		fields[i] = NameLiteral(field.Name) + "=" + field.Value.Literal()
	}
	return strings.Join(fields, ", ")
}

// NameLiteral quotes a field's name if it could be misread.
func NameLiteral(name string) string {
	unusual := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("-_.:/", c)
	}
	if name == "" || strings.ContainsFunc(name, unusual) {
		return strconv.Quote(name)
	}
	return name
}

// LiteralError says why text is not a table, in words for the person who typed it.
type LiteralError struct{ Reason string }

func (e *LiteralError) Error() string { return e.Reason }

func badLiteral(format string, args ...any) error { return &LiteralError{fmt.Sprintf(format, args...)} }

// ParseTable reads what Table.Literal writes. Text needs no quotes unless it could be taken for something else.
func ParseTable(text string) (Table, error) {
	p := literalParser{rest: text}
	return p.fields("", 1)
}

type literalParser struct{ rest string }

// take consumes a token if it comes next.
func (p *literalParser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

// sequence reads items with commas between, up to a closing bracket or, for "", to the end.
func (p *literalParser) sequence(closing string, item func() error) error {
	ends := func() bool { return p.take(closing) && (closing != "" || p.rest == "") }
	for !ends() {
		if p.rest == "" {
			return badLiteral("a closing %s is missing", closing)
		}
		if err := item(); err != nil {
			return err
		}
		separated := p.take(",")
		if !separated && p.rest != "" && (closing == "" || !strings.HasPrefix(p.rest, closing)) {
			return badLiteral("a comma is missing before %.40q", p.rest)
		}
	}
	return nil
}

func (p *literalParser) fields(closing string, depth int) (t Table, err error) {
	seen := map[string]bool{}
	err = p.sequence(closing, func() error {
		name, quoted, err := p.word("=," + closing)
		switch {
		case err != nil:
			return err
		case !p.take("=") || name == "" && !quoted:
			return badLiteral("write %.40q as name=value", name)
		case len(name) > MaxShortString:
			return badLiteral("the name %.20q… is longer than %d bytes", name, MaxShortString)
		case seen[name]:
			return badLiteral("%q is given twice", name)
		}
		value, err := p.value(closing, depth)
		seen[name] = true
		t = append(t, Field{name, value})
		return err
	})
	return t, err
}

func (p *literalParser) value(closing string, depth int) (Value, error) {
	switch {
	case depth > MaxTableDepth:
		return Value{}, badLiteral("the values are nested more than %d deep", MaxTableDepth)
	case p.take("{"):
		t, err := p.fields("}", depth+1)
		return Nested(t), err
	case p.take("["):
		var items []Value
		err := p.sequence("]", func() error {
			item, err := p.value("]", depth+1)
			items = append(items, item)
			return err
		})
		return Array(items...), err
	}
	text, quoted, err := p.word("," + closing)
	if quoted || err != nil {
		return String(text), err
	}
	return parseScalar(text)
}

// word reads quoted text, or else all up to one of some characters.
func (p *literalParser) word(stops string) (text string, quoted bool, err error) {
	p.rest = strings.TrimSpace(p.rest)
	if strings.HasPrefix(p.rest, `"`) {
		prefix, err := strconv.QuotedPrefix(p.rest)
		if err != nil {
			return "", true, badLiteral("%.40s lacks its closing quote, or has an unknown escape", p.rest)
		}
		p.rest = p.rest[len(prefix):]
		text, err = strconv.Unquote(prefix)
		return text, true, err
	}
	end := strings.IndexAny(p.rest, stops)
	if end < 0 {
		end = len(p.rest)
	}
	text, p.rest = p.rest[:end], p.rest[end:]
	return strings.TrimSpace(text), false, nil
}

var literalCall = regexp.MustCompile(`^(decimal|timestamp)\((.*)\)$`)

func parseScalar(text string) (Value, error) {
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		data, err := hex.DecodeString(digits)
		if err != nil {
			return Value{}, badLiteral("%.40s is not bytes in hex; quote it if it is text", text)
		}
		return Value{KindBytes, data}, nil
	}
	switch call := literalCall.FindStringSubmatch(text); {
	case call != nil && call[1] == "decimal":
		return parseDecimal(call[2])
	case call != nil:
		return parseTimestamp(call[2])
	case text == "null":
		return Void, nil
	case text == "true" || text == "false":
		return Bool(text == "true"), nil
	case text == "" || !strings.ContainsAny(text[:1], "-0123456789") || !json.Valid([]byte(text)):
		return String(text), nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n), nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".eE") {
		return Float(f), nil
	}
	return Value{}, badLiteral("%.40s is too large for a number; quote it if it is text", text)
}

func parseDecimal(text string) (Value, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseUint(whole+fraction, 10, 32)
	if err != nil || len(fraction) > math.MaxUint8 {
		return Value{}, badLiteral("write a decimal as decimal(2.50), with no sign and at most nine digits")
	}
	return Value{KindDecimal, binary.BigEndian.AppendUint32([]byte{byte(len(fraction))}, uint32(n))}, nil
}

func parseTimestamp(text string) (Value, error) {
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return Value{KindTimestamp, binary.BigEndian.AppendUint64(nil, seconds)}, nil
	}
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Value{}, badLiteral("write a time as timestamp(2030-01-02T03:04:05Z), or in seconds")
	}
	return Timestamp(moment.Unix()), nil
}
