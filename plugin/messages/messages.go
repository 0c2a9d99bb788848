// Package messages prepares, counts and moves messages.
package messages

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
)

// Depth counts what waits in a queue.
func Depth(ctx context.Context, c *client.Client, vhost, queue string) (control.Counts, error) {
	peeked, err := client.Do(ctx, c, control.Peek, control.PeekRequest{VHost: vhost, Queue: queue, Count: 1, MaxBodyBytes: 1})
	return control.Counts{Ready: peeked.Ready, Delayed: peeked.Delayed, Waiting: peeked.Waiting}, err
}

// Peek copies messages from a queue.
func Peek(ctx context.Context, c *client.Client, request control.PeekRequest) (control.Peeked, error) {
	peeked, err := client.Do(ctx, c, control.Peek, request)
	if request.Waiting && peeked.Waiting == 0 {
		peeked.Messages = []control.Message{} // The first release answers with the ready ones.
	}
	return peeked, err
}

// Move moves the messages that are there when it starts, or only Count of them if that is set, so that it
// does not chase those that die again. Even with an error it says how many are known to have moved.
func Move(ctx context.Context, c *client.Client, request control.MoveRequest, progress func(done, total int64)) (control.Moved, error) {
	depth, err := Depth(ctx, c, request.VHost, request.Queue)
	if err != nil {
		return control.Moved{}, err
	}
	total := depth.Ready
	if request.Waiting {
		total = depth.Waiting
	}
	all := control.Moved{Remaining: total}
	if request.Count > 0 {
		total = min(total, request.Count)
	}
	for progress(0, total); all.Moved < total; progress(all.Moved, total) {
		request.Count = total - all.Moved
		step, err := client.Do(ctx, c, control.Move, request)
		if err != nil {
			return all, err
		}
		all.Moved, all.Remaining = all.Moved+step.Moved, step.Remaining
		if step.Moved == 0 { // A consumer has taken the rest.
			break
		}
	}
	return all, nil
}

// maxBody is the largest body that is sent. A broker's own limit is usually lower.
const maxBody = 128 << 20

// ReadBody reads a message's body to the end.
func ReadBody(source io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(source, maxBody+1))
	if len(body) > maxBody {
		return nil, fmt.Errorf("the body is larger than %d MiB", maxBody>>20)
	}
	return body, err
}

// Headers reads NAME=TEXT as a string, and NAME:=JSON as a number, a boolean, a list or a table.
func Headers(assignments []string) (wire.Table, error) {
	var headers wire.Table
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		name, typed := strings.CutSuffix(name, ":")
		if !ok || name == "" || len(name) > wire.MaxShortString {
			return nil, fmt.Errorf("header %q: write NAME=TEXT or NAME:=JSON, with a name of 1 to %d bytes", assignment, wire.MaxShortString)
		}
		value := wire.String(text)
		if typed {
			var parsed wire.Table
			if err := parsed.UnmarshalJSON([]byte(`{"value":` + text + `}`)); err != nil || len(parsed) != 1 {
				return nil, fmt.Errorf("header %q: what follows := must be JSON", assignment)
			}
			value = parsed[0].Value
		}
		headers = headers.With(name, value)
	}
	return headers, nil
}
