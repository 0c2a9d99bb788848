package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/testbroker"
)

func TestLintChecksStreams(t *testing.T) {
	for manifests, want := range map[string][]string{
		resource("Queue", "q", "type: stream, retention: {maxAge: 1h30m, maxBytes: 1Gi}, deduplicationWindow: 1m"): nil,
		resource("Policy", "p", "applyTo: streams, retention: {maxAge: 7d}"):                                       nil,
		resource("Queue", "q", "type: stream, messageTTL: 7d"):                                                     {"invalid Queue/q spec.messageTTL"},
		resource("Queue", "q", "type: stream, arguments: {x-max-length: 1}"):                                       {"invalid Queue/q spec.arguments.x-max-length"},
		resource("Queue", "q", "retention: {maxAge: 7d}"):                                                          {"invalid Queue/q spec.retention"},
		resource("Policy", "p", "applyTo: streams, messageTTL: 1s"):                                                {"invalid Policy/p spec.messageTTL"},
	} {
		if got := lintOf(t, manifests); !slices.Equal(got, want) {
			t.Errorf("%sgot %q, want %q", manifests, got, want)
		}
	}
}

func TestImportKeepsWhatAStreamRetains(t *testing.T) {
	stream := theirs("Queue", "q", "name: q, type: stream, durable: true, arguments: {x-max-age: 1M, x-max-length-bytes: 2048, x-initial-cluster-size: 3}")
	imported(t, stream).wantSpec("Queue/q", "type: stream, retention: {maxAge: 30d, maxBytes: 2Ki}, arguments: {x-initial-cluster-size: 3}")
	imported(t, stream+theirs("Policy", "p", "name: p, pattern: q, definition: {max-age: 90m, max-length-bytes: 1024}")).
		wantSpec("Policy/p", "pattern: q, applyTo: streams, retention: {maxAge: 1h30m, maxBytes: 1Ki}").
		wantSpec("Queue/q", "type: stream, arguments: {x-initial-cluster-size: 3}")
	imported(t, stream+theirs("Policy", "p", "name: p, pattern: q, definition: {max-length-bytes: 1024}"), "as its own retention").
		wantSpec("Queue/q", "type: stream, retention: {maxAge: 30d, maxBytes: 1Ki}, arguments: {x-initial-cluster-size: 3}")
}

func TestImportWritesOutASuperStream(t *testing.T) {
	imported(t, theirs("SuperStream", "orders", "name: orders, partitions: 2, routingKeys: [eu, us]")).
		wantSpec("Exchange/orders", "type: direct, arguments: {x-super-stream: true}").
		wantSpec("Queue/orders-us", "type: stream").
		want(0, `"x-stream-partition-order": 1`)
	imported(t, theirs("SuperStream", "orders", "name: orders")).wantSpec("Queue/orders-2", "type: stream")
	plugin(t, theirs("SuperStream", "orders", "name: orders, routingKeys: [eu]"), "import", "-").want(2, "one key for each of the 3 partitions")
}

func TestPeekAndPositionsOfAStream(t *testing.T) {
	t.Setenv(uriVariable, testbroker.Start(t).URL())
	plugin(t, resource("Queue", "log", "type: stream")+resource("Queue", "work", ""), "apply", "-f", "-").want(0)
	plugin(t, "", "position", "log").want(0, "empty, and the next message gets offset 0", "No consumer has given a name")
	for _, body := range []string{"zero", "one", "two"} {
		plugin(t, "", "publish", "", "log", body).want(0)
	}
	plugin(t, "", "peek", "log", "--from", "1").want(0, "x-stream-offset: 1\n  | one", "2 of 3")
	plugin(t, "", "peek", "log", "--from", "soon").want(2, "no place in a stream")
	plugin(t, "", "peek", "work", "--from", "1").want(2, "is not a stream")

	for to, want := range map[string]string{"1": "offset 1, with 2", "next": "offset 3, with 0", "7d": "offset 0, with 3", "2200-01-01T00:00:00Z": "offset 3"} {
		plugin(t, "", "position", "log", "billing\x1b", "--to", to).want(0, want)
	}
	if out := plugin(t, "", "position", "log").want(0, "offsets 0 to 2", "billing").out; strings.Contains(out, "\x1b") {
		t.Errorf("a name reached the terminal as it is: %q", out)
	}
	plugin(t, "", "position", "log", "billing\x1b", "--forget").want(0, "Forgot")
	plugin(t, "", "position", "log", "billing\x1b", "--forget").want(2, "no position")
	plugin(t, "", "position", "log", "billing").want(2, "--to or --forget")

	plugin(t, resource("Queue", "log", "type: stream, retention: {maxBytes: 1}"), "apply", "-f", "-").want(1, "would discard")
	plugin(t, resource("Queue", "log", "type: quorum"), "apply", "-f", "-").want(1, "x-queue-type")
	plugin(t, "", "move", "log", "--to", "work").want(2, "cannot be moved out of stream")
}
