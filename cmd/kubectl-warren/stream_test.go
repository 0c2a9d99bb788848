package main

import (
	"slices"
	"testing"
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
