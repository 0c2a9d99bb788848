package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
)

// serve opens the Broker's Service to this machine, says how to reach it, and waits for ctx to end.
func (s *stage) serve(ctx context.Context) error {
	login, err := s.login(ctx)
	if err != nil {
		return err
	}
	uri, err := amqp.ParseURI(login)
	if err != nil {
		return err
	}
	console, err := s.forward(ctx, uri.Host, 15672)
	if err != nil {
		return err
	}
	broker, err := s.forward(ctx, uri.Host, uri.Port)
	if err != nil {
		return err
	}
	kubectl, err := toolbox.Find("kubectl")
	if err != nil {
		return err
	}
	heading("Warren is up. Press Ctrl-C to stop it and delete its data")
	fmt.Printf(`AMQP      amqp://%[1]s:%[2]s@%[3]s/
Console   http://%[4]s/   (user %[1]s, password %[2]s)
Logs      %[5]s/*.log %[8]s

In another terminal:
  export KUBECONFIG=%[6]q PATH="%[7]s:%[9]s:$PATH" WARREN_URI=amqp://%[1]s:%[2]s@%[3]s/
  kubectl get warren
  kubectl warren graph
`, uri.Username, uri.Password, broker, console, filepath.Dir(s.cluster.Kubeconfig), s.cluster.Kubeconfig, filepath.Dir(kubectl), s.operatorLog.Name(), toolbox.Root("bin"))
	<-ctx.Done()
	return nil
}

// forward serves a Service's port on loopback, under the same number if that is free.
func (s *stage) forward(ctx context.Context, service string, port int) (net.Addr, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	go s.cluster.Forward(ctx, listener, fmt.Sprintf("%s:%d", service, port))
	return listener.Addr(), nil
}
