package stream

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// recorder is a consumer that notes what it is sent.
type recorder struct {
	Reader
	seqs []uint64
	last *message.Message
}

func (*recorder) Reserve(int) bool { return true }

func (c *recorder) Deliver(entries *queue.Entries) {
	for i := range entries.Len() {
		c.seqs, c.last = append(c.seqs, entries.At(i).Seq), entries.At(i).Message
	}
}

func (r *rig) read(name string, seq uint64, prefetch int) *recorder {
	c := new(recorder)
	c.Reader = Reader{Outlet: c, Prefetch: prefetch, Name: name}
	r.stream.AddReader(&c.Reader, seq)
	return c
}

func (r *rig) fill(count, size int) {
	for range count {
		r.append(wire.NoProperties, strings.Repeat("x", size))
		r.now++
	}
	r.advance()
	r.commit()
}

func TestReadersAtTheEndShareOneCopyAndDoNotWaitForAnOldOne(t *testing.T) {
	r := newRig(t)
	r.fill(100, 10)
	r.read("", 1, 10)
	r.advance()
	slow := r.stream.NextLoad()
	defer slow.Discard()
	var readers []*recorder
	for range 100 {
		readers = append(readers, r.read("", 101, 10))
	}
	r.fill(3, 10)
	for _, c := range readers {
		if !slices.Equal(c.seqs, []uint64{101, 102, 103}) || c.last != readers[0].last {
			t.Fatalf("a reader got %v, the last at %p and not %p", c.seqs, c.last, readers[0].last)
		}
	}
	if r.store.reads != 0 {
		t.Errorf("%d messages were read back", r.store.reads)
	}
}

func TestStalledReadersKeepNoMoreThanTheAllowance(t *testing.T) {
	r := newRig(t)
	r.stream.Allowance = 2 << 20
	r.fill(300, 10_000)
	for range 50 {
		r.read("", 1, 1)
	}
	r.catchUp()
	r.fill(300, 10_000)
	if got := r.stream.Footprint().Cache; got > r.stream.Allowance {
		t.Errorf("it keeps %d bytes", got)
	}
}

func TestRetentionAndSearchesReadFewMessages(t *testing.T) {
	r := newRig(t)
	r.fill(50_000, 0)
	r.stream.Retain(Retention{10_000, 1 << 30})
	trim := r.stream.NextTrim(r.now)
	_ = trim.Read(r.store)
	r.stream.Trimmed(&r.log, trim, r.now)
	if first := r.stream.Info().FirstOffset; first != 40_001 || r.store.reads > 40 {
		t.Errorf("the first offset is %d, after %d reads", first, r.store.reads)
	}
}

func TestADamagedMessageIsReportedOnceAndThenPassedOver(t *testing.T) {
	r := newRig(t)
	r.fill(3, 10)
	r.store.messages[1].payload = nil
	c := r.read("", 1, 10)
	r.advance()
	if err := r.tryLoad(r.stream.NextLoad()); err == nil || !strings.Contains(err.Error(), "offset 1 is damaged") {
		t.Fatalf("the first read gave %v", err)
	}
	r.catchUp()
	var counts queue.Counts
	r.stream.AddCounts(&counts)
	if !slices.Equal(c.seqs, []uint64{1, 3}) || counts.Damaged != 1 || counts.Held() != 3 {
		t.Errorf("the reader got %v, and the stream has %+v", c.seqs, counts)
	}
}

func TestAPositionIsSetOnlyWhileNobodyHasItsName(t *testing.T) {
	r := newRig(t)
	r.fill(5, 10)
	c := r.read("billing", 4, 10)
	r.catchUp()
	if _, err := r.stream.SetPosition("billing", 1); !errors.Is(err, ErrPositionInUse) {
		t.Fatalf("with a reader running: %v", err)
	}
	r.stream.RemoveReader(&c.Reader)
	r.stream.Settle(&c.Reader, 4, queue.Acknowledged)
	r.commit()
	if got := r.stream.Info().Positions[0]; got != (control.Position{Name: "billing", Offset: 4, Lag: 1}) {
		t.Fatalf("after an acknowledgement that followed the cancel it is %+v", got)
	}
	_, _ = r.stream.SetPosition("billing", 2)
	r.stream.Settle(&c.Reader, 5, queue.Acknowledged)
	r.commit()
	r.restore()
	c = r.read("billing", 6, 10)
	r.catchUp()
	if !slices.Equal(c.seqs, []uint64{2, 3, 4, 5}) {
		t.Errorf("after it was set back the reader got %v", c.seqs)
	}
}

func TestNamesAreBoundedAndCanBeForgotten(t *testing.T) {
	r := newRig(t)
	for i := range MaxPositions {
		_, _ = r.stream.SetPosition(strconv.Itoa(i), 1)
	}
	r.commit()
	if r.stream.CheckName("0") != nil || !errors.Is(r.stream.CheckName("more"), ErrTooManyPositions) {
		t.Fatal("the limit is not on new names alone")
	}
	_ = r.stream.ForgetPosition(&r.log, "0")
	r.commit()
	r.restore()
	if r.stream.CheckName("more") != nil || !errors.Is(r.stream.ForgetPosition(&r.log, "0"), ErrNoPosition) {
		t.Error("the name came back")
	}
}

func TestBadConsumerArgumentsAreNamed(t *testing.T) {
	for _, field := range []wire.Field{
		{Name: OffsetArgument, Value: wire.String("0s")},
		{Name: OffsetArgument, Value: wire.String("")},
		{Name: OffsetArgument, Value: wire.Float(1.5)},
		{Name: FilterArgument, Value: wire.Int(1)},
		{Name: FilterArgument, Value: wire.Array(wire.Int(1))},
		{Name: MatchUnfilteredArgument, Value: wire.String("true")},
		{Name: NameArgument, Value: wire.String("")},
		{Name: NameArgument, Value: wire.String("\xff")},
		{Name: NameArgument, Value: wire.String(strings.Repeat("n", 256))},
	} {
		if _, err := ParseRequest(wire.Table{field}, 0); err == nil || !strings.Contains(err.Error(), field.Name) {
			t.Errorf("%s = %s gave %v", field.Name, field.Value, err)
		}
	}
}

func TestCopiesKeepTheirOffsetsAndComeOnce(t *testing.T) {
	r := newRig(t)
	live := r.read("", 1, 100)
	copyIn := func(offsets ...int64) {
		for _, offset := range offsets {
			headers := wire.Table{{Name: OffsetHeader, Value: wire.Int(offset)}}
			m := message.Of(message.Envelope{Address: wire.NewAddress("", "s"), Properties: wire.NoProperties.With(wire.Headers, headers.Raw())}, nil)
			if r.stream.AdmitCopy(m) {
				r.log.Put(m.Payload(), 0, r.stream.Append(m))
			}
			m.Release()
		}
		r.catchUp()
		r.commit()
	}
	copyIn(70, 71, 70, 75)
	if !slices.Equal(live.seqs, []uint64{71, 72, 76}) {
		t.Errorf("a reader at the end got %v", live.seqs)
	}
	r.restore()
	r.fill(2, 1)
	copyIn(75, 76)
	late := r.read("", 1, 100)
	r.catchUp()
	if info := r.stream.Info(); !slices.Equal(late.seqs, []uint64{71, 72, 76, 77, 78, 79}) || info.FirstOffset != 70 || info.Copied != 77 {
		t.Errorf("a later reader got %v of %+v", late.seqs, info)
	}
}
