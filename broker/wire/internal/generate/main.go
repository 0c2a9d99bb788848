// Command generate writes the method structs of package wire from methods.txt.
package main

import (
	"bytes"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
)

// types gives each wire type its Go type and the codec call that takes a pointer to it.
var types = map[string]struct{ goType, call string }{
	"octet":    {"uint8", "c.octet(%s)"},
	"short":    {"uint16", "c.short(%s)"},
	"long":     {"uint32", "c.long(%s)"},
	"longlong": {"uint64", "c.longLong(%s)"},
	"shortstr": {"string", "c.shortString(%s)"},
	"longstr":  {"string", "c.longString(%s)"},
	"table":    {"Table", "c.table(%s)"},
	"bit":      {"bool", "c.bits(%s)"},
	"code":     {"Code", "number(c, %s, 2)"},
	"method":   {"MethodID", "number(c, %s, 4)"},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	list, err := os.ReadFile("methods.txt")
	if err != nil {
		return err
	}
	var out, cases bytes.Buffer
	out.WriteString("// Code generated from methods.txt. DO NOT EDIT.\n\npackage wire\n")
	for line := range strings.Lines(string(list)) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			writeMethod(&out, words[0], words[1], words[2], words[3:])
			fmt.Fprintf(&cases, "case ID%s:\nreturn new(%[1]s)\n", words[0])
		}
	}
	fmt.Fprintf(&out, "\n// NewMethod returns an empty method to decode into, or nil if there is no such struct.\n"+
		"func NewMethod(id MethodID) Method {\nswitch id {\n%s}\nreturn nil\n}\n", &cases)
	source, err := format.Source(out.Bytes())
	if err != nil {
		return err
	}
	return os.WriteFile("zz_generated.methods.go", source, 0o644) //nolint:gosec // source code is public
}

func writeMethod(out *bytes.Buffer, name, class, method string, arguments []string) {
	var fields, calls, pointers []string
	for i, argument := range arguments {
		field, wireType, _ := strings.Cut(argument, ":")
		t := types[wireType]
		if field == "_" {
			pointers = append(pointers, "new("+t.goType+")")
		} else {
			pointers = append(pointers, "&m."+field)
			fields = append(fields, field+" "+t.goType+"\n")
		}
		// Neighbouring bits share an octet, and so a call.
		if wireType != "bit" || i == len(arguments)-1 || !strings.HasSuffix(arguments[i+1], ":bit") {
			calls = append(calls, fmt.Sprintf(t.call+"\n", strings.Join(pointers, ", ")))
			pointers = nil
		}
	}
	fmt.Fprintf(out, `
const ID%[1]s MethodID = %[2]s<<16 | %[3]s

type %[1]s struct {
%[4]s}

func (*%[1]s) ID() MethodID { return ID%[1]s }

func (m *%[1]s) fields(c *codec) {
%[5]s}
`, name, class, method, strings.Join(fields, ""), strings.Join(calls, ""))
}
