package node

import (
	"bytes"
	"testing"
	"testing/iotest"

	"github.com/warren-mq/warren/broker/wire"
)

func TestARelayPassesOnlyWholeFramesWhereverTheLeaderIsCutOff(t *testing.T) {
	frames := []struct {
		data []byte
		open bool
	}{
		{wire.AppendMethod(nil, 0, new(wire.ConnectionTune)), false},
		{wire.AppendMethod(nil, 0, new(wire.ConnectionOpenOk)), true},
		{wire.AppendFrame(nil, wire.FrameBody, 1, bytes.Repeat([]byte(wire.ProtocolHeader), minRelayBuffer/7)), true},
		{wire.AppendMethod(nil, 0, new(wire.ConnectionUnblocked)), true},
		{wire.AppendMethod(nil, 0, new(wire.ConnectionClose)), false},
	}
	var whole []byte
	var wasOpen bool
	expect := func(sent []byte) {
		t.Helper()
		var got bytes.Buffer
		if open := copyFrames(&got, iotest.HalfReader(bytes.NewReader(sent))); open != wasOpen || !bytes.Equal(got.Bytes(), whole) {
			t.Fatalf("of %d bytes, %d were passed and not %d; open is %t", len(sent), got.Len(), len(whole), open)
		}
	}
	for _, frame := range frames {
		for cut := range frame.data {
			expect(append(whole, frame.data[:cut]...))
		}
		whole, wasOpen = append(whole, frame.data...), frame.open
	}
	expect(whole)
	whole = []byte(wire.ProtocolHeader)
	expect(whole)
}
