package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/plugin/manifest"
)

const shovelComponent = "shovel"

// shovelValue is a dynamic shovel's parameter.
type shovelValue struct {
	SourceURI           uris    `json:"src-uri"`
	SourceProtocol      string  `json:"src-protocol,omitempty"`
	SourceQueue         string  `json:"src-queue"`
	SourceExchange      string  `json:"src-exchange"`
	SourceKey           string  `json:"src-exchange-key"`
	DestinationURI      uris    `json:"dest-uri"`
	DestinationProtocol string  `json:"dest-protocol,omitempty"`
	DestinationQueue    string  `json:"dest-queue"`
	DestinationExchange string  `json:"dest-exchange"`
	DestinationKey      *string `json:"dest-exchange-key"`
	// These are "never", "queue-length" or a count. The second is the older name.
	SourceDeleteAfter any `json:"src-delete-after"`
	DeleteAfter       any `json:"delete-after"`
}

// settledKeys are those that are carried over, or that only tune what a Shovel does by itself.
var settledKeys = strings.Fields(`src-uri src-protocol src-queue src-exchange src-exchange-key dest-uri dest-protocol dest-queue dest-exchange
	dest-exchange-key src-delete-after delete-after ack-mode reconnect-delay src-prefetch-count prefetch-count src-predeclared dest-predeclared`)

// uris is one address, or a list.
type uris []string

func (u *uris) UnmarshalJSON(data []byte) error {
	*u = uris{""}
	if json.Unmarshal(data, &(*u)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(u))
}

// takeShovels removes them from the definitions, where a broker has no use for them.
func (c *converter) takeShovels() (shovels []definitions.Parameter) {
	c.file.Parameters = slices.DeleteFunc(c.file.Parameters, func(p definitions.Parameter) bool {
		if p.Component == shovelComponent {
			p.VHost = cmp.Or(c.vhost, c.file.OriginalVHost, p.VHost, v1alpha1.DefaultVHost)
			shovels = append(shovels, p)
		}
		return p.Component == shovelComponent
	})
	return shovels
}

func (c *converter) addShovel(p definitions.Parameter) {
	id := identity{shovelComponent, p.VHost, p.Name}
	var value shovelValue
	var keys map[string]json.RawMessage
	if json.Unmarshal(p.Value, &value) != nil || json.Unmarshal(p.Value, &keys) != nil || len(value.SourceURI) == 0 || len(value.DestinationURI) == 0 {
		c.leaveOut(id, "it is not a shovel's value, with src-uri and dest-uri")
		return
	}
	resource := &v1alpha1.Shovel{ObjectMeta: c.metadata(id, p.Name)}
	remote, err := c.shovelSpec(resource, &value)
	if err != nil {
		c.leaveOut(id, err.Error())
		return
	}
	if !c.add(id, "Shovel", resource, nil) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if unset := slices.Contains([]string{"false", "{}", "[]", "null"}, string(keys[key])); !unset && !slices.Contains(settledKeys, key) {
			c.note(id, "its %s is not carried over", key)
		}
	}
	if len(remote) == 0 {
		return
	}
	c.Objects = append(c.Objects, &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: resource.Name + "-uri", Namespace: resource.Namespace},
		StringData: map[string]string{"uri": strings.TrimSpace(remote[0])},
	})
	c.note(id, "the other broker's address is in the output, in a Secret: keep that out of Git")
	if len(remote) > 1 {
		c.note(id, "only the first of its %d addresses is kept", len(remote))
	}
}

// shovelSpec fills in the spec, and returns the addresses of the end that is on another broker, if one is.
func (c *converter) shovelSpec(resource *v1alpha1.Shovel, v *shovelValue) (remote uris, err error) {
	type text = v1alpha1.ShortString
	spec := v1alpha1.ShovelSpec{BrokerRef: c.broker}
	spec.To = v1alpha1.ShovelDestination{Queue: text(v.DestinationQueue), Exchange: text(v.DestinationExchange)}
	if v.SourceQueue != "" {
		spec.From.Queues = []text{text(v.SourceQueue)}
	} else {
		spec.From.Exchange, spec.From.RoutingKeys = text(v.SourceExchange), []text{text(v.SourceKey)}
	}
	if v.DestinationQueue == "" {
		spec.To.Exchange, spec.To.RoutingKey = cmp.Or(spec.To.Exchange, spec.From.Exchange), (*text)(v.DestinationKey)
	}
	until := fmt.Sprint(cmp.Or(v.SourceDeleteAfter, v.DeleteAfter, any("never")))
	if until == "queue-length" {
		spec.Until = v1alpha1.UntilEmpty
	}

	secret := &v1alpha1.URISecretRef{Name: resource.Name + "-uri"}
	from, fromHere := c.localVHost(v.SourceURI[0])
	to, toHere := c.localVHost(v.DestinationURI[0])
	switch {
	case v.SourceProtocol == "amqp10" || v.DestinationProtocol == "amqp10":
		return nil, errors.New("a Shovel does not speak AMQP 1.0")
	case spec.To.Queue == "" && spec.To.Exchange == "":
		return nil, errors.New("it publishes each message to its own exchange, and a Shovel names one queue or exchange")
	case until != "never" && until != "queue-length":
		return nil, errors.New("a Shovel cannot stop after a count")
	case !fromHere && !toHere:
		return nil, errors.New("neither of its addresses is plainly this broker: write that one as amqp:///VHOST, and import again")
	case fromHere && toHere && from != to:
		return nil, errors.New("it joins two virtual hosts: write a Shovel whose uriSecretRef names the Secret of a User of the other")
	case !fromHere:
		spec.From.URISecretRef, remote = secret, v.SourceURI
	case !toHere:
		spec.To.URISecretRef, remote = secret, v.DestinationURI
	}
	spec.VHost = unless(cmp.Or(from, to), v1alpha1.DefaultVHost)
	resource.Spec = spec
	return remote, nil
}

// localVHost returns the virtual host of an address that means the broker which is being converted.
func (c *converter) localVHost(uri string) (vhost string, local bool) {
	parsed, err := url.Parse(strings.TrimSpace(uri))
	if err != nil || parsed.Scheme == "" {
		return "", false
	}
	// A RabbitmqCluster's Service has its name.
	service := c.originals != nil && parsed.Hostname() == c.name
	if !service && !slices.Contains([]string{"", "localhost", "127.0.0.1"}, parsed.Hostname()) {
		return "", false
	}
	return cmp.Or(strings.TrimPrefix(parsed.Path, "/"), v1alpha1.DefaultVHost), true
}

// shovelFields are those of the topology operator's Shovel.
type shovelFields struct {
	URISecret       corev1.LocalObjectReference `json:"uriSecret"`
	SrcProtocol     string                      `json:"srcProtocol"`
	SrcQueue        string                      `json:"srcQueue"`
	SrcExchange     string                      `json:"srcExchange"`
	SrcExchangeKey  string                      `json:"srcExchangeKey"`
	SrcDeleteAfter  string                      `json:"srcDeleteAfter"`
	DeleteAfter     string                      `json:"deleteAfter"`
	DestProtocol    string                      `json:"destProtocol"`
	DestQueue       string                      `json:"destQueue"`
	DestExchange    string                      `json:"destExchange"`
	DestExchangeKey *string                     `json:"destExchangeKey"`
	// A Shovel has no need of these.
	AckMode          string `json:"ackMode"`
	ReconnectDelay   int    `json:"reconnectDelay"`
	PrefetchCount    int    `json:"prefetchCount"`
	SrcPrefetchCount int    `json:"srcPrefetchCount"`
}

const shovelFieldNames = `name vhost deletionPolicy uriSecret srcProtocol srcQueue srcExchange srcExchangeKey srcDeleteAfter deleteAfter
	destProtocol destQueue destExchange destExchangeKey ackMode reconnectDelay prefetchCount srcPrefetchCount`

func (r *operatorReader) shovel(s *source, d *manifest.Document, spec operatorSpec) error {
	from, fromErr := r.secrets.Value(d.GetNamespace(), spec.URISecret.Name, "srcUri")
	to, toErr := r.secrets.Value(d.GetNamespace(), spec.URISecret.Name, "destUri")
	if err := cmp.Or(fromErr, toErr); err != nil {
		r.note(resourceIdentity(d), "left out: its uriSecret tells which end is this broker, and %v", err)
		return nil
	}
	value, err := json.Marshal(shovelValue{
		SourceURI: strings.Split(from, ","), SourceProtocol: spec.SrcProtocol,
		SourceQueue: spec.SrcQueue, SourceExchange: spec.SrcExchange, SourceKey: spec.SrcExchangeKey,
		DestinationURI: strings.Split(to, ","), DestinationProtocol: spec.DestProtocol,
		DestinationQueue: spec.DestQueue, DestinationExchange: spec.DestExchange, DestinationKey: spec.DestExchangeKey,
		SourceDeleteAfter: cmp.Or(spec.SrcDeleteAfter, spec.DeleteAfter, "never"),
	})
	s.file.Parameters = append(s.file.Parameters, definitions.Parameter{VHost: spec.VHost, Component: shovelComponent, Name: spec.Name, Value: value})
	s.remember(identity{shovelComponent, spec.VHost, spec.Name}, d, original{})
	return err
}
