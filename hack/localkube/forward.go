package localkube

import (
	"context"
	"io"
	"net"
)

// Forward passes each connection of the listener to a cluster address, as Dial reads it, until ctx ends.
func (c *Cluster) Forward(ctx context.Context, listener net.Listener, address string) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		outside, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer outside.Close()
			inside, err := c.Dial(ctx, "tcp", address)
			if err != nil {
				return
			}
			go func() {
				defer inside.Close()
				_, _ = io.Copy(inside, outside)
			}()
			_, _ = io.Copy(outside, inside)
		}()
	}
}
