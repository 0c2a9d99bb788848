package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

const tunnelDialTimeout = 10 * time.Second

// newTunnelCommand is what the kubectl plugin runs in a tenant's namespace. It holds no login, and listens
// only on the pod's loopback, so it serves nobody but those who may forward a port to that pod.
func newTunnelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tunnel --to HOST --ports PORTS",
		Short: "Pass connections from loopback ports to the same ports of a host, for the kubectl plugin",
		Args:  noArguments,
	}
	host := command.Flags().String("to", "", "the `host` to connect to")
	ports := command.Flags().IntSlice("ports", nil, "the `ports`, separated by commas")
	command.MarkFlagsOneRequired("to")
	command.MarkFlagsRequiredTogether("to", "ports")
	command.RunE = func(*cobra.Command, []string) error {
		group, ctx := errgroup.WithContext(command.Context())
		for _, port := range *ports {
			listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
			if err != nil {
				return err
			}
			group.Go(func() error {
				return serveTunnel(ctx, listener, net.JoinHostPort(*host, strconv.Itoa(port)), command.ErrOrStderr())
			})
		}
		probe, err := net.DialTimeout("tcp", net.JoinHostPort(*host, strconv.Itoa((*ports)[0])), tunnelDialTimeout)
		if err != nil {
			return err
		}
		_ = probe.Close()
		// The plugin waits for this line, and takes any other for the reason of a failure.
		fmt.Fprintln(command.OutOrStdout(), "ready")
		return group.Wait()
	}
	return command
}

func serveTunnel(ctx context.Context, listener net.Listener, target string, log io.Writer) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		near, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		go func() {
			defer near.Close()
			far, err := net.DialTimeout("tcp", target, tunnelDialTimeout)
			if err != nil {
				fmt.Fprintln(log, err)
				_ = near.(*net.TCPConn).CloseWrite()
				_, _ = io.Copy(io.Discard, near)
				return
			}
			defer far.Close()
			var both errgroup.Group
			both.Go(func() error { return pass(far, near) })
			both.Go(func() error { return pass(near, far) })
			if err := both.Wait(); err != nil {
				fmt.Fprintln(log, err)
			}
		}()
	}
}

// pass copies one direction to its end. It leaves nothing unread, because closing would then reset the
// connection, and a port-forward ends all its connections when one is reset.
func pass(to, from net.Conn) error {
	_, err := io.Copy(to, from)
	_ = to.(*net.TCPConn).CloseWrite()
	_, _ = io.Copy(io.Discard, from)
	return err
}
