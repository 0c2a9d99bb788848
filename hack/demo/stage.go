package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
)

// A stage is the local cluster with the operator running against it.
type stage struct {
	cluster      *localkube.Cluster
	operatorLog  *os.File
	stopOperator func() error
}

func startStage(ctx context.Context) (*stage, error) {
	file, err := os.CreateTemp("", "warren-operator-*.log")
	if err != nil {
		return nil, err
	}
	logger := logr.FromSlogHandler(slog.NewTextHandler(file, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	s := &stage{operatorLog: file}
	if s.cluster, err = localkube.Start(localkube.Options{}); err == nil {
		err = s.startOperator(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

// startOperator runs the operator in this process, with no more rights than the installer gives it.
func (s *stage) startOperator(ctx context.Context) error {
	if _, err := s.kubectl(ctx, "apply -f config/rbac/role.yaml -f config/default/role_binding.yaml"); err != nil {
		return err
	}
	config := rest.CopyConfig(s.cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:warren-system:warren-operator"

	operator, err := controllers.NewManager(config, controllers.Options{Image: "warren:local", Dial: s.cluster.Dial})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- operator.Start(ctx) }()
	s.stopOperator = func() error {
		cancel()
		return <-ended
	}
	return nil
}

func (s *stage) stop() (err error) {
	if s.stopOperator != nil {
		err = s.stopOperator()
	}
	if s.cluster != nil {
		err = errors.Join(err, s.cluster.Stop())
	}
	return errors.Join(err, s.operatorLog.Close(), os.Remove(s.operatorLog.Name()))
}

func (s *stage) logs() string {
	operator, _ := os.ReadFile(s.operatorLog.Name())
	return fmt.Sprintf("--- operator.log\n%s%s", operator, s.cluster.Logs("default"))
}

func (s *stage) kubectl(ctx context.Context, command string) (string, error) {
	cmd := s.cluster.Kubectl(ctx, strings.Fields(command)...)
	cmd.Dir = toolbox.Root()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w\n%s", command, err, out)
	}
	return string(out), nil
}

// show runs kubectl as if it had been typed.
func (s *stage) show(ctx context.Context, command string) error {
	fmt.Println("$ kubectl", command)
	out, err := s.kubectl(ctx, command)
	fmt.Print(out)
	return err
}

// login returns the URI that applications are given in the Broker's Secret.
func (s *stage) login(ctx context.Context) (string, error) {
	api, err := client.New(s.cluster.Config, client.Options{})
	if err != nil {
		return "", err
	}
	var secret corev1.Secret
	err = api.Get(ctx, client.ObjectKey{Namespace: "default", Name: "main-default-user"}, &secret)
	return string(secret.Data["uri"]), err
}

// withChannel logs in through the Broker's Service, as soon as that leads to a ready pod, and calls use.
func (s *stage) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	uri, err := s.login(ctx)
	if err != nil {
		return err
	}
	var conn *amqp.Connection
	err = until(ctx, func() (err error) {
		conn, err = amqp.DialConfig(uri, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
			return s.cluster.Dial(ctx, network, address)
		}})
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(channel)
}

// until repeats try until it succeeds or ctx ends.
func until(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}
