package routing

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren-mq/warren/broker/wire"
)

type queue string

func (q queue) String() string { return string(q) }

type binding struct {
	key  string
	args wire.Table
	to   queue
}

func message(headers wire.Table, keys ...string) *Message {
	m := &Message{Properties: wire.NoProperties.With(wire.Headers, headers.Raw())}
	for _, key := range keys {
		m.Keys = append(m.Keys, []byte(key))
	}
	return m
}

func build(t interface{ Fatal(...any) }, kind string, args wire.Table, bindings ...binding) Router[queue] {
	r, err := New[queue](kind, args)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range bindings {
		if err := r.Bind(b.key, b.args, b.to); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func set(queues []queue) []queue { return slices.Compact(slices.Sorted(slices.Values(queues))) }

// The model: each exchange type's rule for one binding, written the obvious way.
var rules = map[string]func(b binding, key string, headers wire.Table) bool{
	Fanout:  func(binding, string, wire.Table) bool { return true },
	Direct:  func(b binding, key string, _ wire.Table) bool { return b.key == key },
	Topic:   func(b binding, key string, _ wire.Table) bool { return topicRule(words(b.key), words(key)) },
	Headers: func(b binding, _ string, headers wire.Table) bool { return headersRule(b.args, headers) },
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func topicRule(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicRule(pattern[1:], key) || len(key) > 0 && topicRule(pattern, key[1:])
	default:
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicRule(pattern[1:], key[1:])
	}
}

func headersRule(args, headers wire.Table) bool {
	mode, _ := args.Get("x-match")
	var results []bool
	for _, arg := range args.Without("x-match") {
		if !strings.HasPrefix(arg.Name, "x-") || strings.HasSuffix(string(mode.Data), "-with-x") {
			got, ok := headers.Get(arg.Name)
			results = append(results, ok && (arg.Value.Kind == wire.KindVoid || arg.Value.Equal(got)))
		}
	}
	if strings.HasPrefix(string(mode.Data), "any") {
		return slices.Contains(results, true)
	}
	return !slices.Contains(results, false)
}

var (
	anyKey = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#", "#a"}), 0, 5),
		func(words []string) string { return strings.Join(words, ".") })
	anyQueue = rapid.Map(rapid.RuneFrom([]rune("abcdefghijklmnop")), func(r rune) queue { return queue(r) })
	anyValue = rapid.SampledFrom([]wire.Value{
		wire.Void, wire.Int(1), {Kind: wire.KindUint8, Data: []byte{1}}, wire.Float(1), wire.Float(0),
		{Kind: wire.KindFloat32, Data: []byte{0x80, 0, 0, 0}}, wire.String("1"), {Kind: wire.KindBytes, Data: []byte("1")},
		wire.Bool(true), {Kind: wire.KindBool, Data: []byte{2}}, wire.Timestamp(1), wire.Array(wire.Int(1)),
	})
	anyTable = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) wire.Field {
		return wire.Field{Name: rapid.SampledFrom([]string{"a", "b", "c", "x-d"}).Draw(t, "name"), Value: anyValue.Draw(t, "value")}
	}), 0, 4)
	anyBinding = rapid.Custom(func(t *rapid.T) binding {
		args := wire.Table(anyTable.Draw(t, "args")).Sorted()
		if mode := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"}).Draw(t, "mode"); mode != "" {
			args = args.With("x-match", wire.String(mode))
		}
		return binding{anyKey.Draw(t, "key"), args, anyQueue.Draw(t, "to")}
	})
)

func TestRoutersAgreeWithTheModel(t *testing.T) {
	var shared Scratch
	for kind, rule := range rules {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			bound := rapid.SliceOfN(anyBinding, 0, 40).Draw(t, "bindings")
			r := build(t, kind, nil, bound...)
			unbind := func(i int) {
				r.Unbind(bound[i].key, bound[i].args, bound[i].to)
				bound = slices.Delete(bound, i, i+1)
			}
			t.Repeat(map[string]func(*rapid.T){
				"bind": func(t *rapid.T) {
					b := anyBinding.Draw(t, "binding")
					if err := r.Bind(b.key, b.args, b.to); err != nil {
						t.Fatal(err)
					}
					bound = append(bound, b)
				},
				"unbind": func(t *rapid.T) {
					if len(bound) > 0 {
						unbind(rapid.IntRange(0, len(bound)-1).Draw(t, "which"))
					}
				},
				"": func(t *rapid.T) {
					keys, headers := rapid.SliceOfN(anyKey, 1, 2).Draw(t, "keys"), anyTable.Draw(t, "headers")
					var want []queue
					for _, b := range bound {
						if slices.ContainsFunc(keys, func(key string) bool { return rule(b, key, headers) }) {
							want = append(want, b.to)
						}
					}
					if got := r.Match(message(headers, keys...), &shared, nil); !slices.Equal(set(got), set(want)) {
						t.Fatalf("got %v, want %v", set(got), set(want))
					}
				},
			})
			for len(bound) > 0 {
				unbind(0)
			}
			if !reflect.DeepEqual(r, build(t, kind, nil)) {
				t.Fatalf("with nothing bound, the router still holds %+v", r)
			}
		}))
	}
}
