package target

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/test/daemon"
)

const (
	startTimeout = time.Minute
	podMemoryMiB = 512
)

// WarrenServer is `warren serve`.
type WarrenServer struct {
	Program string
	// First says that the program is the first release.
	First bool
	// Args are added to the command line.
	Args []string
	// Profiled opens each node's profiler.
	Profiled bool
}

// Name tells the releases apart.
func (w WarrenServer) Name() string {
	if w.First {
		return First
	}
	return Warren
}

// Start starts it on an empty folder.
func (w WarrenServer) Start(ctx context.Context, setup Setup) (*Broker, error) {
	return startIn(ctx, func(broker *Broker, dir string) error {
		tls, err := newCertificate(dir, setup)
		if err != nil {
			return err
		}
		for index := range setup.nodes() {
			node := w.newNode(filepath.Join(dir, strconv.Itoa(index)), setup, tls)
			broker.Nodes = append(broker.Nodes, node)
			if setup.InPod {
				cgroup, err := daemon.NewCgroup(podMemoryMiB)
				if err != nil {
					return err
				}
				broker.cleanups = append(broker.cleanups, cgroup.Remove)
				node.Args = cgroup.Wrap(node.Args)
			}
		}
		if setup.ThreeNodes {
			return formGroup(broker, dir, setup)
		}
		return nil
	})
}

func (w WarrenServer) newNode(dataDir string, setup Setup, tls certificate) *Node {
	args := slices.Concat(setup.wrapper(), []string{w.Program, "serve", "--data-dir", dataDir}, w.Args)
	listen := func(protocol string) string {
		address := daemon.Loopback(daemon.FreePort())
		args = append(args, "--"+protocol+"-listen", address)
		return address
	}
	node := &Node{DataDir: dataDir, Endpoint: guest(listen("amqp"), nil), HTTP: listen("http")}
	if setup.TLS {
		node.Endpoint = guest(listen("amqps"), tls.client)
		listen("https")
		args = append(args, "--tls-cert-file", tls.certFile, "--tls-key-file", tls.keyFile)
	}
	if setup.Metrics {
		node.Metrics = listen("metrics")
	}
	if w.Profiled {
		node.Profiler = listen("pprof")
	}
	node.Daemon = &daemon.Daemon{Args: args, Log: dataDir + ".log"}
	node.ready = func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		return node.Await(ctx, func() error {
			if err := Fetch(ctx, "http://"+node.HTTP+control.ReadyPath, io.Discard); err != nil {
				return err
			}
			return logIn(ctx, node.Endpoint)
		})
	}
	return node
}

// formGroup gives the nodes the flags that make them one group.
func formGroup(broker *Broker, dir string, setup Setup) error {
	secret := filepath.Join(dir, "secret")
	listens, peers := make([]string, len(broker.Nodes)), make([]string, len(broker.Nodes))
	for index := range peers {
		listens[index] = daemon.Loopback(daemon.FreePort())
		peers[index] = listens[index]
		if setup.FarApart {
			front, err := delayTo(listens[index], time.Millisecond/2)
			if err != nil {
				return err
			}
			broker.cleanups = append(broker.cleanups, front.Close)
			peers[index] = front.Addr().String()
		}
	}
	for index, node := range broker.Nodes {
		node.Args = append(node.Args, "--cluster-listen", listens[index], "--cluster-advertise", peers[index],
			"--cluster-peers", strings.Join(peers, ","), "--cluster-secret-file", secret, "--default-user-dir", dir)
	}
	broker.Nodes[0].Args = append(broker.Nodes[0].Args, "--cluster-bootstrap")
	broker.leader = func(ctx context.Context) (leader *Node, err error) {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		err = broker.Nodes[0].Await(ctx, func() error {
			leader, err = leaderOfFullGroup(ctx, broker, peers)
			return err
		})
		return leader, err
	}
	// The built-in guest cannot log in through a follower, but a default user of that name can.
	return errors.Join(os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600),
		os.WriteFile(filepath.Join(dir, "username"), []byte("guest"), 0o600),
		os.WriteFile(filepath.Join(dir, "password"), []byte("guest"), 0o600))
}

// leaderOfFullGroup fails until every node votes and has caught up, so that no row measures a smaller group.
func leaderOfFullGroup(ctx context.Context, broker *Broker, peers []string) (*Node, error) {
	group, err := getGroup(ctx, broker.Nodes[0])
	if err != nil {
		return nil, err
	}
	var leader *Node
	voters := 0
	for _, member := range group.Members {
		if member.Voter && member.CaughtUp {
			voters++
		}
		if index := slices.Index(peers, member.Address); member.Leader && index >= 0 {
			leader = broker.Nodes[index]
		}
	}
	if leader == nil || voters < len(peers) {
		members, _ := json.Marshal(group.Members)
		return nil, fmt.Errorf("the group is not complete: %s", members)
	}
	return leader, nil
}

func getGroup(ctx context.Context, node *Node) (control.Group, error) {
	conn, err := amqp.Dial(node.URL)
	if err != nil {
		return control.Group{}, err
	}
	defer conn.Close()
	caller, err := client.New(conn)
	if err != nil {
		return control.Group{}, err
	}
	return client.Do(ctx, caller, control.GetGroup, control.None{})
}

// Fetch copies what a URL answers to out.
func Fetch(ctx context.Context, url string, out io.Writer) error {
	return exchange(ctx, http.MethodGet, url, out)
}

// Put makes the object that a URL of the HTTP API names.
func Put(ctx context.Context, url string) error {
	return exchange(ctx, http.MethodPut, url, io.Discard)
}

func exchange(ctx context.Context, method, url string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, request.URL.Path, response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}
