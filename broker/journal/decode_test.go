package journal

import (
	"bytes"
	"testing"
)

// encodeAgain decodes a batch and encodes its records afresh.
func encodeAgain(t *testing.T, data []byte) ([]byte, error) {
	var b Batch
	var d Decoder
	for d.Reset(data); d.Next(); {
		switch d.Kind {
		case KindSet:
			b.Set(string(d.Key), d.Value)
		case KindUnset:
			b.Unset(string(d.Key))
		case KindPut:
			b.Put(d.Value, uint32(d.Weight), d.Placements...)
			if !bytes.HasPrefix(data[d.ValueOffset():], d.Value) {
				t.Errorf("the payload is not at %d", d.ValueOffset())
			}
		case KindSettle:
			b.Settle(d.Lane, d.From, d.To, d.Weight)
		case KindAnnotate:
			b.Annotate(d.Lane, d.From, d.Note)
		case KindDrop:
			b.Drop(d.Lane)
		case KindLevel:
			b.SetLevel(d.Level)
		}
	}
	return b.Data, d.Err()
}

func everyKind() []byte {
	var b Batch
	b.Set("key", []byte("value"))
	b.Unset("ключ")
	b.Settle(1, 2, 1<<64-1, -4)
	b.Annotate(5, 6, Note{Due: 1 << 41, Attempts: 7, Weight: 8})
	b.Drop(9)
	b.SetLevel(Level2)
	b.Put([]byte("payload"), 300, Placement{1, 2}, Placement{1 << 60, 4})
	return b.Data
}

func TestDecoderReadsWhatBatchWrote(t *testing.T) {
	data := everyKind()
	if again, err := encodeAgain(t, data); err != nil || !bytes.Equal(again, data) {
		t.Fatalf("got %x (%v), want %x", again, err, data)
	}
	for _, bad := range [][]byte{data[:len(data)-1], {0}, {KindDrop}, {KindPut, 0, 0xff, 0xff, 0xff, 0xff, 0x7f}} {
		if _, err := encodeAgain(t, bad); err == nil {
			t.Errorf("%x was accepted", bad)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(everyKind())
	f.Fuzz(func(t *testing.T, data []byte) {
		once, _ := encodeAgain(t, data)
		if twice, err := encodeAgain(t, once); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%x became %x (%v)", once, twice, err)
		}
	})
}
