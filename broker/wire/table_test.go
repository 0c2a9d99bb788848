package wire

import "testing"

func TestAppendWithAgreesWithWith(t *testing.T) {
	table := Table{{"a", String("old")}, {"nested", Nested(Table{{"a", Bool(true)}})}, {"a", Int(1)}, {"z", Array(Int(2))}}
	for _, name := range []string{"a", "z", "new"} {
		if got, want := table.Raw().AppendWith(nil, name, Int(-5)), table.With(name, Int(-5)).Raw(); string(got) != string(want) {
			t.Errorf("with %s: got %q, want %q", name, got, want)
		}
	}
}
