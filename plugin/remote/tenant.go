package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/manifest"
)

// A tenant may have no right at all in the Broker's namespace. All that it needs is then in its own:
// its resources name the Broker, and its User has the login, the address and the image for a tunnel pod.

// listAs returns the namespace's resources of one kind.
func listAs[T any](ctx context.Context, c *Cluster, resource string) ([]*T, error) {
	items, err := c.list(ctx, v1alpha1.GroupVersion.WithResource(resource), c.Namespace)
	typed := make([]*T, len(items))
	for i, item := range items {
		typed[i] = new(T)
		if err := manifest.Convert(item.Object, typed[i]); err != nil {
			return nil, err
		}
	}
	return typed, err
}

// listOn is listAs for the resources that belong to a Broker.
func listOn[T any, P interface {
	*T
	BrokerRef() v1alpha1.BrokerRef
}](ctx context.Context, c *Cluster, resource string, broker *v1alpha1.Broker) ([]*T, error) {
	all, err := listAs[T](ctx, c, resource)
	return slices.DeleteFunc(all, func(item *T) bool {
		return P(item).BrokerRef().From(c.Namespace) != types.NamespacedName{Namespace: broker.Namespace, Name: broker.Name}
	}), err
}

// hosts lists, as NAMESPACE/NAME, the Brokers elsewhere on which the namespace has a virtual host or else a user.
func (c *Cluster) hosts(ctx context.Context) (names []string, err error) {
	add := func(ref v1alpha1.BrokerRef) {
		if broker := ref.From(c.Namespace); broker.Namespace != c.Namespace {
			names = append(names, broker.String())
		}
	}
	vhosts, err := listAs[v1alpha1.VirtualHost](ctx, c, "virtualhosts")
	for _, vhost := range vhosts {
		add(vhost.BrokerRef())
	}
	if err == nil && len(names) == 0 {
		var users []*v1alpha1.User
		users, err = listAs[v1alpha1.User](ctx, c, "users")
		for _, user := range users {
			add(user.BrokerRef())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// unreadBroker stands for a Broker that a tenant may not read. It has no UID, and admits every namespace, as far as anyone can tell.
func unreadBroker(namespace, name string) *v1alpha1.Broker {
	return &v1alpha1.Broker{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.BrokerSpec{AllowedNamespaces: &v1alpha1.LabelSelector{}},
	}
}

// reachesPods says that the caller may find a Broker's pods and forward a port to one.
func (c *Cluster) reachesPods(ctx context.Context, broker *v1alpha1.Broker) (bool, error) {
	for _, right := range []authorizationv1.ResourceAttributes{
		{Namespace: broker.Namespace, Verb: "list", Resource: "pods"},
		{Namespace: broker.Namespace, Verb: "create", Resource: "pods", Subresource: "portforward"},
	} {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		answer, err := c.authorization.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil || !answer.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}

// managingUsers are the namespace's Users on a Broker that the plugin can log in as.
func (c *Cluster) managingUsers(ctx context.Context, broker *v1alpha1.Broker) ([]*v1alpha1.User, error) {
	users, err := listOn[v1alpha1.User](ctx, c, "users", broker)
	if err != nil {
		return nil, err
	}
	tagged := filter(users, func(user *v1alpha1.User) bool { return len(user.Spec.Tags) > 0 })
	if len(tagged) == 0 {
		return nil, c.explainNoTag(ctx, broker, users)
	}
	applied := filter(tagged, func(user *v1alpha1.User) bool { return user.Status.Binding != nil })
	if len(applied) == 0 {
		return nil, fmt.Errorf("the User %s has no login yet: see `kubectl describe wuser %[1]s -n %s`", tagged[0].Name, c.Namespace)
	}
	return applied, nil
}

// explainNoTag says how a namespace gets a User to log in as. It names only one that keeps to the namespace's own
// virtual hosts, since a subscriber's User loses its permission when it is given a tag.
func (c *Cluster) explainNoTag(ctx context.Context, broker *v1alpha1.Broker, users []*v1alpha1.User) error {
	vhosts, err := listOn[v1alpha1.VirtualHost](ctx, c, "virtualhosts", broker)
	if err != nil {
		return err
	}
	isForeign := func(p v1alpha1.Permission) bool {
		return !slices.ContainsFunc(vhosts, func(vhost *v1alpha1.VirtualHost) bool { return vhost.AMQPName() == string(p.VHost) })
	}
	eligible := filter(users, func(user *v1alpha1.User) bool { return !slices.ContainsFunc(user.Spec.Permissions, isForeign) })
	const need = "the plugin and the console need a User with `tags: [management]`"
	switch {
	case len(vhosts) == 0:
		return fmt.Errorf("%s, in a virtual host that namespace %s owns or has full access to. A subscriber can have no tag: "+
			"`kubectl get queues -n %[2]s -o wide` has its counts", need, c.Namespace)
	case len(eligible) == 0:
		return fmt.Errorf("%s: add one to namespace %s, with a permission in the virtual host %q", need, c.Namespace, vhosts[0].AMQPName())
	default:
		return fmt.Errorf("%s: add that to %s, or to a new one", need, eligible[0].Name)
	}
}

// ownUser chooses the User to log in as. One that may read comes before one that only counts, such as an autoscaler's.
func (c *Cluster) ownUser(ctx context.Context, broker *v1alpha1.Broker) (*v1alpha1.User, error) {
	users, err := c.managingUsers(ctx, broker)
	if err != nil {
		return nil, err
	}
	having := func(test func(v1alpha1.Permission) bool) []*v1alpha1.User {
		return filter(users, func(user *v1alpha1.User) bool {
			return slices.ContainsFunc(user.Spec.Permissions, func(p v1alpha1.Permission) bool {
				return (c.VHost == "" || c.VHost == string(p.VHost)) && test(p)
			})
		})
	}
	fitting := having(func(p v1alpha1.Permission) bool { return p.Read != "" })
	if len(fitting) == 0 {
		fitting = having(func(v1alpha1.Permission) bool { return true })
	}
	switch len(fitting) {
	case 0:
		return nil, fmt.Errorf("no User of namespace %s that has a tag has a permission in %s", c.Namespace, describeVHost(c.VHost))
	case 1:
		return fitting[0], nil
	}
	secrets := make([]string, len(fitting))
	for i, user := range fitting {
		secrets[i] = user.SecretName()
	}
	return nil, fmt.Errorf("namespace %s has several Users to log in as: choose one with --login-secret, from %s", c.Namespace, strings.Join(secrets, ", "))
}

func describeVHost(name string) string {
	if name == "" {
		return "any virtual host"
	}
	return fmt.Sprintf("virtual host %q", name)
}

// home is the virtual host that a command about one takes by default: the login's, or else a tenant's only one.
func (c *Cluster) home(ctx context.Context, broker *v1alpha1.Broker, login Login) string {
	if login.VHost != v1alpha1.DefaultVHost || login.Namespace != broker.Namespace || broker.Namespace == c.Namespace {
		return login.VHost
	}
	var only string
	// One who may not list them has the login's own.
	if vhosts, _ := listOn[v1alpha1.VirtualHost](ctx, c, "virtualhosts", broker); len(vhosts) == 1 {
		only = vhosts[0].AMQPName()
	}
	return cmp.Or(only, login.VHost)
}

// DeclaredNames is what a tenant can learn of its topology with no pod: the names that its resources give.
func (c *Cluster) DeclaredNames(ctx context.Context, broker *v1alpha1.Broker) (topology control.Topology, err error) {
	queues, queuesErr := listOn[v1alpha1.Queue](ctx, c, "queues", broker)
	for _, queue := range queues {
		if c.VHost == "" || c.VHost == queue.VHost() {
			topology.Queues = append(topology.Queues, control.TopologyQueue{Name: queue.AMQPName()})
		}
	}
	exchanges, exchangesErr := listOn[v1alpha1.Exchange](ctx, c, "exchanges", broker)
	for _, exchange := range exchanges {
		if c.VHost == "" || c.VHost == exchange.VHost() {
			topology.Exchanges = append(topology.Exchanges, control.TopologyExchange{Name: exchange.AMQPName()})
		}
	}
	return topology, cmp.Or(queuesErr, exchangesErr)
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
