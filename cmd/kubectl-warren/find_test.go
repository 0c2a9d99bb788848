package main

import (
	"context"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testbroker"
)

func TestFindMovesAndDeletesOnlyWhatItShowed(t *testing.T) {
	openShop(t)
	for i := range 5 {
		plugin(t, "", "publish", "", "parked", "order "+strconv.Itoa(i), "--message-id", "m"+strconv.Itoa(i), "-H", "parity:="+strconv.Itoa(i%2)).want(0)
	}
	plugin(t, "", "find", "parked", "order 3").want(0, `"message_id":"m3"`, "Found 1 among 5 ready messages; none was consumed.")
	plugin(t, "", "find", "parked", "-H", "parity=0", "--count", "0").want(0, "Found 3 among 5")
	plugin(t, "", "find", "parked", "-H", "parity=0", "--count", "1").want(0, "The search stopped there")
	plugin(t, "", "find", "parked", "--id", "m9", "--delete").want(1, "Found 0")
	plugin(t, "", "find", "parked", "--id", "", "--delete", "--yes").want(2, "--id is empty")
	plugin(t, "", "find", "parked", "--reason", "reject").want(2, "must be one of rejected, expired")
	plugin(t, "n\n", "find", "parked", "--id", "m1", "--delete").want(1, "Nothing was deleted")
	plugin(t, "y\n", "find", "parked", "--id", "m1", "--delete").want(0, "Deleted 1 message.")
	plugin(t, "", "find", "parked", "--id", "m3", "--move-back", "--yes").want(2, "was not dead-lettered")
	plugin(t, "", "find", "parked", "-H", "parity:=0", "--count", "2", "--move-to", "billing", "--yes").want(0, `Moved 2 messages to queue "billing".`)
	for queue, want := range map[string]string{"parked": "m3m4", "billing": "m0m2"} {
		var got string
		for _, m := range peek(t, queue).Messages {
			got += m.Properties.MessageID
		}
		if got != want {
			t.Errorf("%s holds %s, want %s", queue, got, want)
		}
	}
	plugin(t, "", "status").want(0, "QUEUES THAT NEED A LOOK", "parked in /: ", "its oldest ready message has waited", "It has no consumer")
}

// onWrite calls a function for each write.
type onWrite func(text string)

func (f onWrite) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestTapAndUnroutable(t *testing.T) {
	openShop(t)
	tap := func(args ...string) string {
		t.Helper()
		var out strings.Builder
		publishOnceOpen := onWrite(func(text string) {
			if strings.Contains(text, "Watching") || strings.Contains(text, "open again") {
				plugin(t, "", "publish", "amq.topic", "other", "ignored").want(1)
				plugin(t, "", "publish", "amq.topic", "order.typo", "\x1b[2Jlost").want(1)
			}
		})
		if status := run(t.Context(), append([]string{"tap", "amq.topic", "order.*", "--count", "1"}, args...), nil, &out, publishOnceOpen); status != 0 {
			t.Fatalf("tap ended with %d", status)
		}
		return out.String()
	}
	if out := tap(); !strings.Contains(out, `key "order.typo"`) || !strings.Contains(out, "to no queue") || !strings.Contains(out, `| \x1b[2Jlost`) {
		t.Errorf("tap printed\n%s", out)
	}
	if m := decode[control.TappedMessage](result{t: t, out: tap("-o", "json")}); m.RoutingKey != "order.typo" || m.User != "guest" {
		t.Errorf("tap printed %+v", m)
	}

	// Ctrl-C closes the tap. One that was left open would count against the user's four.
	for range 5 {
		ctx, interrupt := context.WithCancel(t.Context())
		status := run(ctx, []string{"tap", "amq.topic"}, nil, io.Discard, onWrite(func(string) { interrupt() }))
		interrupt()
		if status != 0 {
			t.Fatalf("an interrupted tap ended with %d", status)
		}
	}
	plugin(t, "", "tap", "missing").want(2, "no exchange 'missing'")
	plugin(t, "", "unroutable", "amq.topic").want(0, `"order.typo"`, "guest at 127.0.0.1:", "messages reached no queue from amq.topic")
	plugin(t, "", "status").want(0, "UNROUTABLE")
}

func TestATapOutlastsItsConnection(t *testing.T) {
	broker := openShop(t)
	var out, told strings.Builder
	restartOnce := onWrite(func(text string) {
		told.WriteString(text)
		switch {
		case strings.Contains(text, "Watching"):
			broker.Restart(t)
		case strings.Contains(text, "open again"):
			plugin(t, "", "publish", "amq.topic", "afterwards", "x").want(1)
		}
	})
	status := run(t.Context(), []string{"tap", "amq.topic", "--count", "1"}, nil, &out, restartOnce)
	if status != 0 || !strings.Contains(out.String(), `key "afterwards"`) || !strings.Contains(told.String(), "The connection was lost") {
		t.Errorf("tap ended with %d, and printed\n%s%s", status, &told, &out)
	}
}

func TestMoveSaysHowToPassADeadLetterWhoseQueueIsGone(t *testing.T) {
	t.Setenv(uriVariable, testbroker.Start(t).URL())
	plugin(t, resource("Queue", "dead", "")+resource("Queue", "work", "")+resource("Queue", "parked", ""), "apply", "-f", "-").want(0)
	for _, origin := range []string{"gone", "work"} {
		death := `x-death:=[{"queue": "` + origin + `", "reason": "rejected", "count": 1}]`
		plugin(t, "", "publish", "", "dead", "body", "-H", death, "-H", "x-last-death-queue="+origin, "-H", "x-last-death-reason=rejected").want(0)
	}
	plugin(t, "", "move", "dead").want(2, "no queue 'gone'", "find --died-in")
	plugin(t, "", "find", "dead", "--died-in", "gone", "--move-to", "parked", "--yes").want(0, "Moved 1 message")
	plugin(t, "", "move", "dead").want(0, "Moved 1 message; 0 left")
}
