package topology

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// MaxPatternLength bounds a regular expression, in bytes.
const MaxPatternLength = 8192

// Pattern is an unanchored regular expression that runs in linear time. The
// zero value matches nothing.
type Pattern struct {
	everything   bool // spares the usual ".*" a regular expression on each publish
	only, except *regexp.Regexp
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
	return p.everything || p.only != nil && p.only.MatchString(name) && (p.except == nil || !p.except.MatchString(name))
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
