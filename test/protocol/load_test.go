package protocol

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/rawclient"
)

// memoryLimit is well below what the tests here put in the broker.
const (
	memoryLimit     = 96 << 20
	memoryLimitFlag = "--memory-limit=96MiB"
)

// burst is the frames of many transient messages.
func burst(queue string, count, size int) []byte {
	one := wire.AppendContentHeader(rawclient.PublishFrame(1, to(queue)), 1, size, wire.NoProperties)
	return slices.Repeat(wire.AppendFrame(one, wire.FrameBody, 1, make([]byte, size)), count)
}

func (w *process) fill(queue string, thousands, size int) {
	c, frames := w.raw(), burst(queue, 1000, size)
	for range thousands {
		c.SendBytes(frames)
	}
	c.Call(0, &wire.ConnectionClose{Code: wire.ReplySuccess}, &wire.ConnectionCloseOk{})
}

func (w *process) checkPeakMemory() {
	w.t.Helper()
	if peak := w.peakMemory(); peak > memoryLimit {
		w.t.Errorf("the broker took %d MiB, over its limit of %d", peak>>20, memoryLimit>>20)
	}
}

func TestWarrenRequeuesAHundredThousandWithinItsMemory(t *testing.T) {
	w := startProcess(t, memoryLimitFlag)
	ch := w.channel()
	ch.queue("q", nil)
	w.fill("q", 100, 1500)
	hoarder := w.raw()
	hoarder.Call(1, &wire.BasicConsume{Queue: "q"}, &wire.BasicConsumeOk{})
	for range 100_000 {
		hoarder.ExpectID(wire.IDBasicDeliver)
	}
	check(t, hoarder.Close())
	ch.awaitReady("q", 100_000)
	d := ch.get("q")
	equal(t, "size and flag", []any{len(d.Body), d.Redelivered}, []any{1500, true})
	w.checkPeakMemory()
}

func TestWarrenPausesOnlyTheConsumerThatStopsReading(t *testing.T) {
	w := startProcess(t, memoryLimitFlag)
	ch := w.channel()
	ch.queue("q", nil)
	deaf := w.raw()
	deaf.Call(1, &wire.BasicConsume{Queue: "q", NoAck: true}, &wire.BasicConsumeOk{})
	w.fill("q", 10, 16000)
	ch.prefetch(1)
	receive(t, ch.consume("q", "", nil))
	if ready := ch.inspect("q").Messages; ready < 5000 {
		t.Errorf("only %d of 10000 messages waited for a consumer that read none", ready)
	}
	for range 9999 {
		deaf.ExpectID(wire.IDBasicDeliver)
	}
	w.checkPeakMemory()
}

func TestWarrenServesAConsumerBesideAFlood(t *testing.T) {
	w := startProcess(t, memoryLimitFlag)
	ch := w.channel()
	ch.queue("q", nil)
	consumer, publisher, frames := w.raw(), w.raw(), burst("q", 1000, 16)
	consumer.Call(1, &wire.BasicQos{PrefetchCount: 1000}, &wire.BasicQosOk{})
	consumer.Call(1, &wire.BasicConsume{Queue: "q"}, &wire.BasicConsumeOk{})

	// The consumer must get through its messages while the flood, five hundred times as large, is still on.
	const wanted, thousands = 20_000, 10_000
	ended := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < thousands && err == nil; i++ {
			_, err = publisher.Write(frames)
		}
		ended <- err
	}()
	for tag := uint64(1); tag <= wanted; tag++ {
		if consumer.ExpectID(wire.IDBasicDeliver); tag%500 == 0 {
			consumer.Settle(1, wire.Settlement{Method: wire.IDBasicAck, Tag: tag, Multiple: true})
		}
	}
	equal(t, "the flood ended first", len(ended), 0)
	check(t, publisher.Close())
	w.checkPeakMemory()
}

func TestWarrenRefusesConnectionsPastWhatItsMemoryAllows(t *testing.T) {
	w := startProcess(t, memoryLimitFlag)
	const limit = memoryLimit / (64 << 10)
	// The check that the broker is up may not have been counted out yet.
	var last *rawclient.Conn
	for range limit - 1 {
		last = w.raw()
	}
	for range 2 {
		c := w.connect()
		c.Handshake(rawclient.Guest(w.vhost))
		if answer := c.Next(); answer.ID == wire.IDConnectionClose {
			var closing wire.ConnectionClose
			check(t, wire.Decode(answer.Arguments, &closing))
			w.isRefusal(int(closing.Code), closing.Text, 530, "connection refused: node connection limit (1536) is reached")
			last.Call(1, &wire.BasicQos{}, &wire.BasicQosOk{})
			asOperator(w.broker)
			w.checkPeakMemory()
			return
		}
	}
	t.Error("no connection was refused")
}

func TestWarrenBlocksOnlyPublishersInAnAlarm(t *testing.T) {
	w := startProcess(t)
	ch := w.channel()
	ch.queue("q", nil)
	ch.send("q", "before")
	w.killAndRestart("--disk-reserve=1000000GiB")

	publisher := w.channel()
	notices := publisher.conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	check(t, publisher.Publish("", "q", false, false, text("during")))
	equal(t, "notice", receive(t, notices), amqp.Blocking{Active: true, Reason: "low on disk"})
	w.channel().holds("q", "before")
	w.server.Kill() // or closing the blocked connection would wait
}
