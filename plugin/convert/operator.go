package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology"
)

// operatorSpec has the fields of all the topology operator's kinds that can be carried over. operatorKinds says whose each is.
type operatorSpec struct {
	Cluster struct {
		v1alpha1.BrokerRef
		ConnectionSecret corev1.LocalObjectReference `json:"connectionSecret"`
	} `json:"rabbitmqClusterReference"`
	Name  string `json:"name"`
	VHost string `json:"vhost"`

	// Queues, exchanges and virtual hosts.
	Type             string     `json:"type"`
	Durable          bool       `json:"durable"`
	AutoDelete       bool       `json:"autoDelete"`
	Arguments        wire.Table `json:"arguments"`
	DeletionPolicy   string     `json:"deletionPolicy"`
	DeleteIfEmpty    bool       `json:"deleteIfEmpty"`
	DeleteIfUnused   bool       `json:"deleteIfUnused"`
	DefaultQueueType string     `json:"defaultQueueType"`

	// Virtual hosts and users.
	Tags    []string          `json:"tags"`
	Limits  map[string]*int64 `json:"limits"`
	Tracing bool              `json:"tracing"`

	// Super streams.
	Partitions  int      `json:"partitions"`
	RoutingKeys []string `json:"routingKeys"`

	// Bindings.
	Source          string       `json:"source"`
	Destination     string       `json:"destination"`
	DestinationType control.Kind `json:"destinationType"`
	RoutingKey      string       `json:"routingKey"`

	// Policies.
	Pattern    string           `json:"pattern"`
	ApplyTo    topology.ApplyTo `json:"applyTo"`
	Priority   int64            `json:"priority"`
	Definition wire.Table       `json:"definition"`

	// Shovels.
	shovelFields

	// Users and permissions.
	Credentials   corev1.LocalObjectReference `json:"importCredentialsSecret"`
	User          string                      `json:"user"`
	UserReference corev1.LocalObjectReference `json:"userReference"`
	Permissions   struct {
		Exchange  string `json:"exchange"`
		Configure string `json:"configure"`
		Write     string `json:"write"`
		Read      string `json:"read"`
	} `json:"permissions"`
}

// operatorReader writes resources down as definitions, one set for each RabbitmqCluster.
type operatorReader struct {
	*Result
	secrets  manifest.Secrets
	sources  []*source
	clusters map[types.NamespacedName]*source
	// logins are the names of the Users' users.
	logins map[types.NamespacedName]string
}

func readOperatorManifests(documents []*manifest.Document, result *Result) ([]*source, error) {
	r := operatorReader{
		Result: result, secrets: manifest.IndexSecrets(documents),
		clusters: map[types.NamespacedName]*source{}, logins: map[types.NamespacedName]string{},
	}
	// Users go first, since Permissions refer to them.
	for _, users := range []bool{true, false} {
		for _, d := range documents {
			if isRabbitMQs(d) && users == (d.GetKind() == "User") {
				if err := r.read(d); err != nil {
					return nil, err
				}
			}
		}
	}
	return r.sources, nil
}

// isRabbitMQs says whether a document is meant for RabbitMQ's operators, even if its apiVersion is misspelt.
func isRabbitMQs(d *manifest.Document) bool {
	_, refersToCluster, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "rabbitmqClusterReference")
	return refersToCluster || d.GetKind() == "RabbitmqCluster" || strings.HasPrefix(d.GetAPIVersion(), "rabbitmq.com/")
}

// operatorKind is how to read one kind, and the fields of its spec that have a meaning.
type operatorKind struct {
	read   func(*operatorReader, *source, *manifest.Document, operatorSpec) error
	fields string
}

var operatorKinds = map[string]operatorKind{
	"Vhost":           {(*operatorReader).vhost, "name tags tracing defaultQueueType limits deletionPolicy"},
	"User":            {(*operatorReader).user, "tags limits importCredentialsSecret"},
	"Permission":      {(*operatorReader).permission, "user userReference vhost permissions"},
	"TopicPermission": {(*operatorReader).permission, "user userReference vhost permissions"},
	"Exchange":        {(*operatorReader).exchange, "name vhost type durable autoDelete arguments"},
	"Queue":           {(*operatorReader).queue, "name vhost type durable autoDelete arguments deletionPolicy deleteIfEmpty deleteIfUnused"},
	"Binding":         {(*operatorReader).binding, "vhost source destination destinationType routingKey arguments"},
	"SuperStream":     {(*operatorReader).superStream, "name vhost partitions routingKeys"},
	"Shovel":          {(*operatorReader).shovel, shovelFieldNames},
	"Policy":          {(*operatorReader).policy, "name vhost pattern applyTo priority definition"},
	"OperatorPolicy":  {(*operatorReader).policy, "name vhost pattern applyTo priority definition"},
}

func resourceIdentity(d *manifest.Document) identity {
	return identity{control.Kind(d.GetKind()), "", d.GetName()}
}

func (r *operatorReader) read(d *manifest.Document) error {
	if d.GetKind() == "RabbitmqCluster" {
		if d.GetName() == "" {
			return d.Problem(manifest.Invalid, "metadata.name", "is required")
		}
		r.sourceOf(v1alpha1.BrokerRef{Name: d.GetName()}, d).cluster = d
		return nil
	}
	kind, known := operatorKinds[d.GetKind()]
	if !known {
		r.note(resourceIdentity(d), "left out: Warren has nothing like it")
		return nil
	}
	spec, err := r.decode(d, strings.Fields(kind.fields))
	if err != nil {
		return err
	}
	spec.VHost = cmp.Or(spec.VHost, v1alpha1.DefaultVHost)
	broker := spec.Cluster.BrokerRef
	broker.Name = cmp.Or(broker.Name, spec.Cluster.ConnectionSecret.Name)
	if broker.Name == "" {
		return d.Problem(manifest.Invalid, "spec.rabbitmqClusterReference.name", "is required")
	}
	return kind.read(r, r.sourceOf(broker, d), d, spec)
}

// sourceOf returns the definitions of the cluster that a resource refers to.
func (r *operatorReader) sourceOf(broker v1alpha1.BrokerRef, d *manifest.Document) *source {
	cluster := broker.From(d.GetNamespace())
	if r.clusters[cluster] == nil {
		// The manifests do not say which release they are for. Its defaults are taken from 4.
		file := &definitions.File{Header: definitions.Header{RabbitMQVersion: "4."}}
		r.clusters[cluster] = &source{name: cluster.Name, file: file, broker: broker, originals: map[identity]original{}, secrets: r.secrets}
		r.sources = append(r.sources, r.clusters[cluster])
	}
	if broker.Namespace != "" {
		r.clusters[cluster].broker = broker
	}
	return r.clusters[cluster]
}

// decode reads the named fields of a spec, and notes every other.
func (r *operatorReader) decode(d *manifest.Document, fields []string) (spec operatorSpec, err error) {
	given, _, err := unstructured.NestedMap(d.Object, "spec")
	if err != nil {
		return spec, d.Problem(manifest.Invalid, "spec", "must be an object")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if name != "rabbitmqClusterReference" && !slices.Contains(fields, name) {
			r.note(resourceIdentity(d), "not carried over: unknown field %q", name)
			delete(given, name)
		}
	}
	data, err := json.Marshal(given)
	if err != nil {
		return spec, err
	}
	unknown, err := strictjson.UnmarshalStrict(data, &spec, strictjson.DisallowUnknownFields)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return spec, d.Problem(manifest.Invalid, strings.TrimSuffix("spec."+wrong.Field, "."), "%s", definitions.Expected(wrong))
	} else if err != nil {
		return spec, d.Problem(manifest.Invalid, "spec", "%v", err)
	}
	for _, field := range unknown {
		r.note(resourceIdentity(d), "not carried over: %v", field)
	}
	if spec.Name == "" && slices.Contains(fields, "name") {
		return spec, d.Problem(manifest.Invalid, "spec.name", "is required")
	}
	return spec, nil
}
