package main

import (
	"context"
	"io"
	"net"
	"os"
)

// This file joins cmd/warren when it is built to run as a local pod. It does from inside the process
// what a container does from outside: it supplies the cluster's DNS server, and ends with the node.
func init() {
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", os.Getenv("LOCALKUBE_DNS"))
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
}
