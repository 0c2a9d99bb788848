package lint

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/remote"
)

// Manifests checks what files ask of one broker, or of all for "".
func Manifests(state *desired.State, broker string, options Options) ([]manifest.Problem, error) {
	brokers, err := state.Named(broker)
	if err != nil {
		return nil, err
	}
	return check(state, brokers, nil, options)
}

// Session checks what a broker has.
func Session(ctx context.Context, session *remote.Session, options Options) ([]manifest.Problem, error) {
	options.VHost = session.Scope(options.VHost)
	live, err := session.Topologies(ctx, options.VHost)
	if err != nil {
		return nil, err
	}
	state := desired.Read(nil)
	return check(state, []*desired.Broker{state.Broker(types.NamespacedName{})}, live, options)
}

// Cluster checks a Broker's resources together with what clients have declared on it.
func Cluster(ctx context.Context, cluster *remote.Cluster, broker *v1alpha1.Broker, allNamespaces bool, options Options) ([]manifest.Problem, error) {
	documents, err := cluster.Resources(ctx, allNamespaces)
	if err != nil {
		return nil, err
	}
	var live []control.Topology
	if !broker.IsExternal() {
		session, err := cluster.Connect(ctx, broker)
		if err != nil {
			return nil, err
		}
		defer session.Close()
		options.VHost = session.Scope(options.VHost)
		if live, err = session.Topologies(ctx, options.VHost); err != nil {
			return nil, err
		}
	}
	namespaces, err := cluster.NamespaceDocuments(ctx, allNamespaces)
	if err != nil {
		return nil, err
	}
	state := desired.Read(append(documents, namespaces...))
	if err := state.AddBroker(broker); err != nil {
		return nil, fmt.Errorf("the Broker %s: %w", broker.Name, err)
	}
	return check(state, []*desired.Broker{state.Broker(types.NamespacedName{Namespace: broker.Namespace, Name: broker.Name})}, live, options)
}
