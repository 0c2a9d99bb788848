package wire

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func anyLiteralValue(depth int) *rapid.Generator[Value] {
	return rapid.Custom(func(t *rapid.T) Value {
		switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
		case kind == 0:
			return Int(rapid.Int64().Draw(t, "int"))
		case kind == 1:
			return Float(rapid.Float64().Draw(t, "float"))
		case kind == 2:
			return Value{KindBytes, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")}
		case kind == 3:
			return Value{KindString, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")}
		case kind == 4:
			return Value{KindDecimal, rapid.SliceOfN(rapid.Byte(), 5, 5).Draw(t, "decimal")}
		case kind == 5:
			return Value{KindTimestamp, binary.BigEndian.AppendUint64(nil, rapid.Uint64().Draw(t, "time"))}
		case kind == 6:
			return rapid.SampledFrom([]Value{Void, Bool(true), Bool(false)}).Draw(t, "word")
		case kind == 7 && depth > 0:
			return Array(rapid.SliceOfN(anyLiteralValue(depth-1), 0, 3).Draw(t, "items")...)
		case kind == 8 && depth > 0:
			return Nested(Table{{rapid.StringN(0, 20, -1).Draw(t, "name"), anyLiteralValue(depth-1).Draw(t, "value")}})
		default:
			return String(rapid.String().Draw(t, "text"))
		}
	})
}

func TestALiteralReadsBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := Table{{"first", anyLiteralValue(2).Draw(t, "first")}, {" " + rapid.StringN(0, 20, -1).Draw(t, "name"), anyLiteralValue(0).Draw(t, "second")}}
		read, err := ParseTable(table.Literal())
		if err != nil || read.Literal() != table.Literal() || read[1].Name != table[1].Name || !read[1].Value.Equal(table[1].Value) {
			t.Fatalf("%s was read as %s: %v", table.Literal(), read.Literal(), err)
		}
	})
}

func TestTypedTables(t *testing.T) {
	for typed, want := range map[string]string{
		` region = eu west , tier=2, id="7",`:             `region="eu west", tier=2, id="7"`,
		`tenant=1234567890123456789, version=2.0, p=2.50`: `tenant=1234567890123456789, version=2.0, p=2.5`,
		`CC=[a, "b,c"], zip=007, v=1.2.3, e=, q=a=b]`:     `CC=["a", "b,c"], zip="007", v="1.2.3", e="", q="a=b]"`,
		`t=timestamp(60), d=decimal(0.05), s="\u200b"`:    `t=timestamp(1970-01-01T00:01:00Z), d=decimal(0.05), s="\u200b"`,
		`a=1, b`:                         `write "b" as name=value`,
		`a=1, a=2`:                       `"a" is given twice`,
		`a=[1, 2`:                        `a closing ] is missing`,
		`a="x" y`:                        `a comma is missing before "y"`,
		`a=99999999999999999999`:         `99999999999999999999 is too large for a number; quote it if it is text`,
		"a=" + strings.Repeat("[", 9999): `the values are nested more than`,
	} {
		var table Table
		quoted, _ := json.Marshal(typed)
		err := json.Unmarshal(quoted, &table)
		if err == nil && table.Literal() != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60s gives %s, %v; want %s", typed, table.Literal(), err, want)
		}
		if err == nil && !slices.EqualFunc(table, table.Raw().Table(), func(a, b Field) bool { return a.Value.Equal(b.Value) }) {
			t.Errorf("%s cannot be encoded", typed)
		}
	}
}
