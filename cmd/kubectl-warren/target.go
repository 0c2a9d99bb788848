package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/remote"
)

// uriVariable keeps a password off the command line.
const uriVariable = "WARREN_URI"

// target is the flags that say which broker a command is about.
type target struct {
	kube        *genericclioptions.ConfigFlags
	broker      string
	vhost       string
	uri         string
	loginSecret string
	tunnelImage string

	// home is the virtual host to take if none is named, once a session has told.
	home string
	// completing says that a shell waits for candidates, which is no reason to start a pod.
	completing bool
	clusters   []*remote.Cluster
}

func newTarget(root *cobra.Command) *target {
	t := &target{kube: genericclioptions.NewConfigFlags(true)}
	flags := root.PersistentFlags()
	t.kube.AddFlags(flags)
	flags.StringVarP(&t.broker, "broker", "b", "", "the Broker, as NAME or NAMESPACE/NAME (default: the only one)")
	flags.StringVar(&t.vhost, "vhost", "", "the virtual host (default: the login's or the tenant's own, or else /; all of them for status, graph and lint)")
	flags.StringVar(&t.uri, "uri", "", "the amqp:// address of a broker outside Kubernetes (default: $"+uriVariable+")")
	flags.StringVar(&t.loginSecret, "login-secret", "", "a Secret to log in with, such as a User's (default: the Broker's default user, or a tenant's own User)")
	flags.StringVar(&t.tunnelImage, "tunnel-image", "", "the image of the pod by which a tenant reaches the Broker (default: the operator's)")
	t.completeFlags(root)
	return t
}

func (t *target) oneVHost() string { return cmp.Or(t.vhost, t.home, v1alpha1.DefaultVHost) }

// address is the broker's, or "" for one in Kubernetes. Flags that point there outrank the environment.
func (t *target) address() string {
	k := t.kube
	if cmp.Or(t.broker, t.loginSecret, t.tunnelImage, *k.Namespace, *k.Context, *k.KubeConfig,
		*k.ClusterName, *k.APIServer, *k.AuthInfoName, *k.BearerToken, *k.Impersonate) != "" {
		return t.uri
	}
	return t.anyAddress()
}

func (t *target) anyAddress() string { return cmp.Or(t.uri, os.Getenv(uriVariable)) }

func (t *target) cluster() (*remote.Cluster, error) {
	config, err := t.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	namespace, _, err := t.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	cluster, err := remote.NewCluster(config, namespace)
	if err != nil {
		return nil, err
	}
	cluster.LoginSecret, cluster.VHost, cluster.TunnelImage, cluster.StartsNoPod = t.loginSecret, t.vhost, t.tunnelImage, t.completing
	t.clusters = append(t.clusters, cluster)
	return cluster, nil
}

// close deletes any tunnel pod that the command has started.
func (t *target) close() {
	for _, cluster := range t.clusters {
		cluster.Close()
	}
}

func (t *target) resource(cmd *cobra.Command) (*remote.Cluster, *v1alpha1.Broker, error) {
	if t.address() != "" {
		return nil, nil, fmt.Errorf("%s needs a Broker in Kubernetes, and not an address", cmd.Name())
	}
	cluster, err := t.cluster()
	if err != nil {
		return nil, nil, err
	}
	broker, err := cluster.Broker(cmd.Context(), t.broker)
	return cluster, broker, err
}

// with connects to the broker for as long as use runs, and makes the login's own virtual host the default.
func (t *target) with(cmd *cobra.Command, use func(*remote.Session) error) error {
	session, err := t.dial(cmd)
	if err != nil {
		return err
	}
	defer session.Close()
	t.vhost, t.home = session.Scope(t.vhost), session.Home
	return use(session)
}

func (t *target) dial(cmd *cobra.Command) (*remote.Session, error) {
	if t.address() != "" {
		return remote.Dial(t.address())
	}
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return nil, err
	}
	return cluster.Connect(cmd.Context(), broker)
}
