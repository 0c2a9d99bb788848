package messages

import (
	"context"
	"errors"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
)

// Watcher is told what a tap sees.
type Watcher struct {
	// Opened is called each time that the tap starts. Before any but the first, messages may have passed unseen.
	Opened func()
	// Seen returns false to end the tap.
	Seen func(control.Tapped) (more bool, err error)
}

// Tap watches an exchange until ctx ends, or the watcher has seen enough. It goes on under a new leader.
func Tap(ctx context.Context, c *client.Client, request control.TapRequest, watcher Watcher) error {
	for {
		tap, err := client.Do(ctx, c, control.OpenTap, request)
		if err == nil {
			watcher.Opened()
			err = follow(ctx, c, tap, watcher)
			closeTap(ctx, c, tap)
			if refusal, refused := errors.AsType[*control.Error](err); refused && refusal.Code != int(wire.AccessRefused) {
				continue
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
}

func follow(ctx context.Context, c *client.Client, tap control.Tap, watcher Watcher) error {
	for {
		tapped, err := client.Do(ctx, c, control.ReadTap, tap)
		if err != nil {
			return err
		}
		if more, err := watcher.Seen(tapped); !more || err != nil {
			return err
		}
		pause := 100 * time.Millisecond
		if len(tapped.Messages) > 0 {
			pause /= 10
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func closeTap(ctx context.Context, c *client.Client, tap control.Tap) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = client.Do(ctx, c, control.CloseTap, tap) // If this fails, the tap ends by itself.
}
