package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var sampleTable = Table{
	{"array", Array(Int(1), String("two"), Void)},
	{"bool", Bool(true)},
	{"float", Float(1.5)},
	{"int", Int(-9007199254740993)},
	{"table", Nested(Table{{"名", String("值")}})},
}

func TestMethodsReadBack(t *testing.T) {
	for _, method := range []Method{
		&QueueDeclare{Queue: "订单", Durable: true, AutoDelete: true, Arguments: sampleTable},
		&ConnectionClose{Code: NotFound, Text: "gone", Cause: IDQueueBind},
		&BasicGetOk{DeliveryTag: 1 << 40, Redelivered: true, Exchange: "x", RoutingKey: "k", Messages: 7},
		&TxCommit{},
	} {
		frame, _, err := ParseFrame(AppendMethod(nil, 3, method), 4096)
		if err != nil {
			t.Fatal(err)
		}
		id, arguments, _ := ParseMethodID(frame.Payload)
		read := NewMethod(id)
		if err := Decode(arguments, read); err != nil || frame.Channel != 3 || !reflect.DeepEqual(read, method) {
			t.Errorf("%+v was read as %+v, %v", method, read, err)
		}
		if len(arguments) > 0 && Decode(arguments[:len(arguments)-1], NewMethod(id)) == nil {
			t.Errorf("%T was read although it was cut short", method)
		}
	}
}

func TestTablesKeepTheirIntegersThroughJSON(t *testing.T) {
	text, err := json.Marshal(sampleTable)
	if err != nil {
		t.Fatal(err)
	}
	var read Table
	if err := json.Unmarshal(text, &read); err != nil || !bytes.Equal(read.Raw(), sampleTable.Raw()) {
		t.Fatalf("%s was read as %v, %v", text, read, err)
	}
}

func TestDepthIsLimited(t *testing.T) {
	value := Void
	for depth := 1; depth <= MaxTableDepth+1; depth++ {
		if err := (Table{{"v", value}}).Raw().Normalize(); (err != nil) != (depth > MaxTableDepth) {
			t.Fatalf("depth %d: %v", depth, err)
		}
		value = Array(value)
	}
}

func TestEqualityIgnoresOnlyWidth(t *testing.T) {
	one := Int(1)
	for _, c := range []struct {
		other Value
		equal bool
	}{{Value{KindUint8, []byte{1}}, true}, {Value{KindInt16, []byte{0, 1}}, true}, {Float(1), false}, {String("1"), false}, {Bool(true), false}} {
		if one.Equal(c.other) != c.equal || c.other.Equal(one) != c.equal {
			t.Errorf("1 = %s of type %s should be %v", c.other, c.other.Kind, c.equal)
		}
	}
}

func TestReplyTextFitsAShortString(t *testing.T) {
	text := AsError(Errorf(NotFound, "%s", strings.Repeat("订", 200))).ReplyText()
	if len(text) > MaxShortString || !utf8.ValidString(text) || !strings.HasPrefix(text, "NOT_FOUND - 订") {
		t.Fatalf("%q has %d bytes", text, len(text))
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(sampleTable.Raw()))
	f.Add([]byte("\x01aL\x00\x00\x00\x00\x00\x00\x00\x01\x01bD\x02\x00\x00\x01\x00"))
	f.Add([]byte("\x01aS\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		raw := RawTable(bytes.Clone(data))
		if raw.Normalize() != nil {
			return
		}
		if again := raw.Table().Raw(); !bytes.Equal(again, raw) {
			t.Fatalf("%x was written again as %x", raw, again)
		}
		if _, err := json.Marshal(raw.Table()); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(AppendMethod(nil, 1, &QueueDeclare{Queue: "q", Arguments: sampleTable}))
	f.Add(AppendMethod(nil, 0, &ConnectionStartOk{ClientProperties: sampleTable, Mechanism: "PLAIN"}))
	f.Add(AppendFrame(nil, FrameMethod, 1, []byte("\x00\x3c\x00\x28\x00\x00\x01x\x01k\x01")))
	f.Add(AppendContentHeader(nil, 1, 5, NoProperties.With(Headers, sampleTable.Raw()).With(Priority, []byte{3}).With(AppID, []byte("a"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, size, err := ParseFrame(bytes.Clone(data), 4096)
		if err != nil || size > len(data) {
			return
		}
		if _, properties, err := ParseContentHeader(frame.Payload); err == nil && properties.Normalize() == nil {
			if again := properties.With(ReplyTo, []byte("r")); again.Normalize() != nil || string(again.Get(ReplyTo)) != "r" ||
				!bytes.Equal(again.Without(ReplyTo), properties.Without(ReplyTo)) {
				t.Fatalf("setting a property in %x gave %x", properties, again)
			}
		}
		id, arguments, _ := ParseMethodID(frame.Payload)
		if publish, err := ParsePublish(arguments); err == nil {
			if again := NewAddress(string(publish.Address.Exchange()), string(publish.Address.RoutingKey())); !bytes.Equal(again, publish.Address) {
				t.Fatalf("the address %x was read as %x", publish.Address, again)
			}
		}
		if method := NewMethod(id); method != nil && Decode(arguments, method) == nil {
			written, again := AppendMethod(nil, 0, method), NewMethod(id)
			if err := Decode(written[FramePrefix+4:len(written)-1], again); err != nil || !reflect.DeepEqual(again, method) {
				t.Fatalf("%+v was read back as %+v, %v", method, again, err)
			}
		}
	})
}
