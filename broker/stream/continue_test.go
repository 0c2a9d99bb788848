package stream

import (
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

func TestASuccessorHasTheOldOffsetsAndPositions(t *testing.T) {
	m := message.Of(message.Envelope{Address: wire.NewAddress("", "events"), Properties: wire.NoProperties}, nil)
	defer m.Release()
	old := New(7)
	for range 10 {
		old.Append(m)
	}
	if _, err := old.SetPosition("billing/eu", 8); err != nil {
		t.Fatal(err)
	}
	var records journal.Batch
	old.Record(&records)
	stored := map[string][]byte{}
	var d journal.Decoder
	for d.Reset(records.Data); d.Next(); {
		stored[string(d.Key)] = d.Value
	}

	// Retention has left the last five messages, or none.
	for first, want := range map[uint64]int64{6: 5, 0: 10} {
		s := New(9)
		s.Continue(stored, first)
		for range 10 - want {
			s.Append(m)
		}
		info := s.Info()
		if info.FirstOffset != want || info.NextOffset != 10 || len(info.Positions) != 1 || info.Positions[0].Name != "billing/eu" || info.Positions[0].Offset != 7 {
			t.Errorf("from message %d the stream is %+v", first, info)
		}
	}
}
