package httpapi

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/definitions"
	"github.com/warren-mq/warren/broker/manage"
)

type bindingJSON struct {
	definitions.Binding
	PropertiesKey string `json:"properties_key"`
	ManagedBy     string `json:"managed_by,omitempty"`
}

var bindingListing = listing[core.BindingInfo]{
	name:  func(b *core.BindingInfo) string { return b.Source },
	vhost: func(b *core.BindingInfo) string { return b.VHost },
	orders: map[string]order[core.BindingInfo]{
		"source":      by(func(b *core.BindingInfo) string { return b.Source }),
		"destination": by(func(b *core.BindingInfo) string { return b.Destination }),
		"routing_key": by(func(b *core.BindingInfo) string { return b.Key }),
	},
	show: func(_ *request, b *core.BindingInfo) any {
		return bindingJSON{manage.ExportedBinding(b), propertiesKey(&b.BindingSpec), b.ManagedBy}
	},
}

// propertiesKey tells apart the bindings between two ends: the escaped key and, after a tilde, a digest of any arguments.
func propertiesKey(b *core.BindingSpec) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if len(b.Arguments) > 0 {
		sum := sha256.Sum256(b.Arguments.Sorted().Raw())
		return key + "~" + base64.RawURLEncoding.EncodeToString(sum[:9])
	}
	if key == "" {
		return "~"
	}
	return key
}

func (r *request) listBindings() (any, error) {
	bindings, err := r.caller.Bindings(r.vhost())
	return bindingListing.ofSlice(r, bindings, err)
}

func (r *request) bindingsFrom() (any, error) {
	bindings, err := r.caller.BindingsFrom(r.vhost(), r.exchange())
	return bindingListing.ofSlice(r, bindings, err)
}

func bindingsTo(isExchange bool) handler {
	return func(r *request) (any, error) {
		bindings, err := r.caller.BindingsTo(r.vhost(), manage.ExchangeName(r.name()), isExchange)
		return bindingListing.ofSlice(r, bindings, err)
	}
}

// ends are those that the path names.
func (r *request) ends() (core.BindingSpec, error) {
	kind := r.PathValue("kind")
	if kind != "q" && kind != "e" {
		return core.BindingSpec{}, notFound("a binding ends at q, a queue, or e, an exchange")
	}
	return core.BindingSpec{Source: manage.ExchangeName(r.PathValue("source")), Destination: manage.ExchangeName(r.name()), ToExchange: kind == "e"}, nil
}

func (r *request) between() ([]core.BindingInfo, error) {
	ends, err := r.ends()
	if err != nil {
		return nil, err
	}
	bindings, err := r.caller.BindingsTo(r.vhost(), ends.Destination, ends.ToExchange)
	return slices.DeleteFunc(bindings, func(b core.BindingInfo) bool { return b.Source != ends.Source }), err
}

func (r *request) bindingsBetween() (any, error) {
	bindings, err := r.between()
	return bindingListing.ofSlice(r, bindings, err)
}

// binding finds the one that the path names. Scripts give a plain routing key as often as a properties key.
func (r *request) binding() (*core.BindingInfo, error) {
	bindings, err := r.between()
	if err != nil {
		return nil, err
	}
	key := r.PathValue("key")
	i := slices.IndexFunc(bindings, func(b core.BindingInfo) bool { return propertiesKey(&b.BindingSpec) == key })
	if i < 0 {
		i = slices.IndexFunc(bindings, func(b core.BindingInfo) bool { return b.Key == key && len(b.Arguments) == 0 })
	}
	if i < 0 {
		return nil, notFound("there is no such binding")
	}
	return &bindings[i], nil
}

func (r *request) getBinding() (any, error) {
	b, err := r.binding()
	if err != nil {
		return nil, err
	}
	return bindingListing.show(r, b), nil
}

func (r *request) deleteBinding() (any, error) {
	b, err := r.binding()
	if err != nil {
		return nil, err
	}
	return done(r.caller.RemoveBinding(r.vhost(), b.BindingSpec))
}

func (r *request) postBinding() (any, error) {
	spec, err := r.ends()
	if err != nil {
		return nil, err
	}
	var b definitions.Binding
	if err := r.decode(&b, smallBody); err != nil {
		return nil, err
	}
	spec.Key, spec.Arguments = b.RoutingKey, b.Arguments
	if err := r.caller.AddBinding(r.vhost(), spec); err != nil {
		return nil, err
	}
	r.writer.Header().Set("Location", url.PathEscape(r.name())+"/"+url.PathEscape(propertiesKey(&spec)))
	return reply{status: http.StatusCreated}, nil
}
