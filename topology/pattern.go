package topology

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxPatternLength bounds a regular expression, in bytes.
const MaxPatternLength = 8192

// Pattern is an unanchored regular expression that runs in linear time. The
// zero value matches nothing.
type Pattern struct {
	everything   bool // spares the usual ".*" a regular expression on each publish
	only, except *regexp.Regexp
	// names stands in for an expression that only lists them, which would be slow.
	names map[string]bool
}

// RabbitMQ's users commonly write "all but" as ^(?!amq\.).* and RE2 has no
// lookahead, but one at the very start is just a second expression that must
// not match. Only the forms that split beyond doubt are taken: with no group,
// class or quoting in the lookahead, and no group or alternative after it.
var leadingLookahead = regexp.MustCompile(`^\^\(\?!((?:[^()\[\\]|\\[^Q])*)\)([^()|]*)$`)

// CompilePattern takes RE2 syntax, and a plain negative lookahead at the start.
// The empty expression matches nothing.
func CompilePattern(expr string) (Pattern, error) {
	switch {
	case expr == "":
		return Pattern{}, nil
	case expr == ".*" || expr == "^.*":
		return Pattern{everything: true}, nil
	case len(expr) > MaxPatternLength:
		return Pattern{}, fmt.Errorf("the expression is %d bytes long, over the limit of %d", len(expr), MaxPatternLength)
	}
	if names := listedNames(expr); names != nil {
		return Pattern{names: names}, nil
	}
	var p Pattern
	var err error
	if parts := leadingLookahead.FindStringSubmatch(expr); parts != nil {
		p.except, err = regexp.Compile("^(?:" + parts[1] + ")")
		expr = "^(?:" + parts[2] + ")"
	}
	if err == nil {
		p.only, err = regexp.Compile(expr)
	}
	if isLookaround(err) {
		return Pattern{}, errors.New(`the only lookahead or lookbehind supported is a plain one at the start, as in ^(?!amq\.).*`)
	}
	if err != nil {
		return Pattern{}, err
	}
	return p, nil
}

// Match reports whether the pattern matches any part of name.
func (p *Pattern) Match(name string) bool {
	return p.everything || p.names[name] || p.only != nil && p.only.MatchString(name) && (p.except == nil || !p.except.MatchString(name))
}

// MatchBytes is Match for a routing key.
func (p *Pattern) MatchBytes(key []byte) bool {
	return p.everything || p.names[string(key)] || p.only != nil && p.only.Match(key) && (p.except == nil || !p.except.Match(key))
}

const listStart, listEnd = "^(?:", ")$"

// NamePatterns returns expressions that together match exactly these names. There is one unless it would be too long.
func NamePatterns(names []string) (patterns []string) {
	var list []string
	size := 0
	for _, name := range slices.Sorted(slices.Values(names)) {
		quoted := regexp.QuoteMeta(name)
		if size+len(quoted)+len(listStart+listEnd) > MaxPatternLength {
			patterns = append(patterns, listStart+strings.Join(list, "|")+listEnd)
			list, size = nil, 0
		}
		list, size = append(list, quoted), size+len(quoted)+1
	}
	if len(list) > 0 {
		patterns = append(patterns, listStart+strings.Join(list, "|")+listEnd)
	}
	return patterns
}

// listedNames reads what NamePatterns writes, and returns nil for any other expression.
func listedNames(expr string) map[string]bool {
	if !strings.HasPrefix(expr, listStart) || !strings.HasSuffix(expr, listEnd) || !utf8.ValidString(expr) {
		return nil
	}
	special := func(c byte) bool { return strings.IndexByte(`\.+*?()|[]{}^$`, c) >= 0 }
	list, names := expr[len(listStart):len(expr)-len(listEnd)], map[string]bool{}
	var name []byte
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '|':
			names[string(name)] = true
			name = name[:0]
		case c == '\\' && i+1 < len(list) && special(list[i+1]):
			i++
			name = append(name, list[i])
		case special(c):
			return nil
		default:
			name = append(name, c)
		}
	}
	names[string(name)] = true
	return names
}

func isLookaround(err error) bool {
	bad, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return false
	}
	for _, opening := range []string{"(?!", "(?=", "(?<!", "(?<="} {
		if strings.HasPrefix(bad.Expr, opening) {
			return true
		}
	}
	return false
}

// Everything matches every name.
var Everything = Pattern{everything: true}
