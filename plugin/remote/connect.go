package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

// Login is a user of a broker, from a Secret with the Service Binding keys.
type Login struct {
	Namespace, Secret         string
	Username, Password, VHost string
	// VHosts are all in which it has a permission, if the plugin chose a tenant's User.
	VHosts []string
}

// Login reads the Secret to log in with: the one named, or the default user's, or for a tenant that may not read that, its own User's.
func (c *Cluster) Login(ctx context.Context, broker *v1alpha1.Broker) (Login, error) {
	if c.LoginSecret != "" {
		return c.readLogin(ctx, c.Namespace, c.LoginSecret)
	}
	login, err := c.readLogin(ctx, broker.Namespace, broker.DefaultUserSecretName())
	if !apierrors.IsForbidden(err) || broker.Namespace == c.Namespace {
		return login, err
	}
	user, err := c.ownUser(ctx, broker)
	if err != nil {
		return Login{}, err
	}
	login, err = c.readLogin(ctx, c.Namespace, user.SecretName())
	for _, permission := range user.Spec.Permissions {
		login.VHosts = append(login.VHosts, string(permission.VHost))
	}
	return login, err
}

func (c *Cluster) readLogin(ctx context.Context, namespace, name string) (Login, error) {
	login := Login{Namespace: namespace, Secret: name}
	secret, err := c.core.Secrets(login.Namespace).Get(ctx, login.Secret, metav1.GetOptions{})
	if err != nil {
		return login, fmt.Errorf("reading a login (--login-secret names another): %w", err)
	}
	login.Username = loginValue(secret, corev1.BasicAuthUsernameKey)
	login.Password = loginValue(secret, corev1.BasicAuthPasswordKey)
	login.VHost = cmp.Or(string(secret.Data["virtual-host"]), v1alpha1.DefaultVHost)
	if login.Username == "" {
		return login, fmt.Errorf("the Secret %s has no username", login.Secret)
	}
	return login, nil
}

// loginValue trims what a person has put in a Secret. The operator writes a login exactly as the
// broker has it, and a User's supplied password may end in a newline.
func loginValue(secret *corev1.Secret, key string) string {
	if secret.Type == v1alpha1.BindingSecretType {
		return string(secret.Data[key])
	}
	return control.TrimSecret(secret.Data[key])
}

// Tunnel leads to a member's amqp or http port, until ctx ends. It prefers the leader.
// For a tenant that may not reach the members, it leads to the Service by way of a pod in the tenant's own namespace.
func (c *Cluster) Tunnel(ctx context.Context, broker *v1alpha1.Broker, protocol string) (*Tunnel, error) {
	if broker.IsExternal() {
		return nil, fmt.Errorf("the Broker %s stands for an external RabbitMQ: use that broker's own tools", broker.Name)
	}
	if broker.Namespace != c.Namespace {
		direct, err := c.reachesPods(ctx, broker)
		if err != nil {
			return nil, err
		}
		if !direct {
			return c.tunnelFromOwnNamespace(ctx, broker, protocol)
		}
	}
	pods, err := c.core.Pods(broker.Namespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelBroker + "=" + broker.Name})
	if err != nil {
		return nil, err
	}
	var chosen *corev1.Pod
	for i := range pods.Items {
		if pod := &pods.Items[i]; serving(pod) && (chosen == nil || pod.Name == broker.Status.Leader) {
			chosen = pod
		}
	}
	if chosen == nil && broker.Spec.Suspended {
		return nil, fmt.Errorf("the Broker %s is suspended: it serves again once spec.suspended is false", broker.Name)
	}
	if chosen == nil {
		return nil, fmt.Errorf("the Broker %s has no ready pod: see `kubectl describe broker %[1]s -n %s`", broker.Name, broker.Namespace)
	}
	// The API server vouches for the far end of the tunnel, whose certificate does not name 127.0.0.1.
	return c.forward(ctx, chosen, protocol, &tls.Config{InsecureSkipVerify: true})
}

func serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// Connect logs in through a tunnel, which lasts until ctx ends or the session is closed.
func (c *Cluster) Connect(ctx context.Context, broker *v1alpha1.Broker) (*Session, error) {
	ctx, closeTunnel := context.WithCancel(ctx)
	session, err := c.connect(ctx, broker)
	if err != nil {
		closeTunnel()
		return nil, err
	}
	session.closeTunnel = closeTunnel
	session.redial = func(ctx context.Context) (*Session, error) { return c.Connect(ctx, broker) }
	return session, nil
}

func (c *Cluster) connect(ctx context.Context, broker *v1alpha1.Broker) (*Session, error) {
	tunnel, err := c.Tunnel(ctx, broker, "amqp")
	if err != nil {
		return nil, err
	}
	login, err := c.Login(ctx, broker)
	if err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme: "amqp", User: url.UserPassword(login.Username, login.Password), Host: tunnel.Address,
		Path: "/" + login.VHost, RawPath: "/" + url.PathEscape(login.VHost),
	}
	if tunnel.TLS {
		uri.Scheme = "amqps"
	}
	session, err := dial(uri.String(), tunnel.Trust)
	if err != nil {
		return nil, fmt.Errorf("pod %s, as the user in Secret %s: %w", tunnel.Pod, login.Secret, err)
	}
	session.Name = broker.Namespace + "/" + broker.Name
	session.Home, session.own = c.home(ctx, broker, login), login.VHosts
	return session, nil
}
