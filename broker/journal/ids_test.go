package journal

import (
	"bytes"
	"math"
	"testing"
)

func TestIDsAreStoredAsTheFirstReleaseStoredThem(t *testing.T) {
	digest := Digest{0xfb, 0xff, 15: 1}
	seen, held := IDSet{7, SeenID}, IDSet{math.MaxUint64, HeldID}
	var got, want Batch
	got.SetID(seen, ID{Digest: digest, Value: 0x0102})
	got.SetID(held, ID{digest, 5, 9})
	got.UnsetID(seen, digest)
	got.DropIDs(seen)
	want.Set("seen/7/-_8AAAAAAAAAAAAAAAAAAQ", []byte{6: 1, 2})
	want.Set("claim/18446744073709551615/-_8AAAAAAAAAAAAAAAAAAQ", []byte{7: 5, 9})
	want.Unset("seen/7/-_8AAAAAAAAAAAAAAAAAAQ")
	want.Unset("seen/7/")
	if !bytes.Equal(got.Data, want.Data) {
		t.Fatalf("got %q, want %q", got.Data, want.Data)
	}
	var d Decoder
	d.Reset(got.Data)
	for _, want := range []IDRecord{
		{Set: seen, ID: ID{Digest: digest, Value: 0x0102}}, {Set: held, ID: ID{digest, 5, 9}}, {Set: seen, ID: ID{Digest: digest}}, {Set: seen, Whole: true},
	} {
		d.Next()
		if got, ok := d.ID(); !ok || got != want {
			t.Errorf("read %+v (%v), want %+v", got, ok, want)
		}
	}
}

func TestOtherKeysAreNoIDs(t *testing.T) {
	for _, key := range []string{"queue/7", "seen/", "seen/7/", "seen/x/AAAAAAAAAAAAAAAAAAAAAA", "seen/7/AAAA", "seen/7/AAAAAAAAAAAAAAAAAAAAA!", "claim/7/AAAAAAAAAAAAAAAAAAAAAA"} {
		record := Record{Kind: KindSet, Key: []byte(key), Value: make([]byte, 8)}
		if got, ok := record.ID(); ok {
			t.Errorf("%q was read as %+v", key, got)
		}
	}
}
