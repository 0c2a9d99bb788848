package httpapi

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

type bindingJSON struct {
	definitions.Binding
	PropertiesKey string `json:"properties_key"`
	ManagedBy     string `json:"managed_by,omitempty"`
	// Literal is the arguments as people read them.
	Literal string `json:"arguments_literal,omitempty"`
}

var bindingListing = listing[core.BindingInfo, *bindingJSON]{
	name: func(b *core.BindingInfo) string { return b.Source },
	text: func(b *core.BindingInfo) string {
		return b.Source + " " + b.Destination + " " + b.Key + " " + b.Arguments.Literal()
	},
	keys: map[string]func(*core.BindingInfo) sortKey{
		"source":      byText(func(b *core.BindingInfo) string { return b.Source }),
		"destination": byText(func(b *core.BindingInfo) string { return b.Destination }),
		"routing_key": byText(func(b *core.BindingInfo) string { return b.Key }),
	},
	show: func(_ *request, b *core.BindingInfo) *bindingJSON {
		return &bindingJSON{definitions.NewBinding(b.VHost, &b.BindingSpec), propertiesKey(&b.BindingSpec), b.ManagedBy, b.Arguments.Literal()}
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

func (r *request) bindings() (manage.Bindings, error) { return r.caller.Bindings(r.vhost()) }

func (r *request) bindingsFrom() (manage.Bindings, error) {
	return r.caller.BindingsFrom(r.vhost(), r.exchange())
}

func (r *request) bindingsToQueue() (manage.Bindings, error) {
	return r.caller.BindingsTo(r.vhost(), r.name(), false)
}

func (r *request) bindingsToExchange() (manage.Bindings, error) {
	return r.caller.BindingsTo(r.vhost(), r.exchange(), true)
}

// ends are those that the path names.
func (r *request) ends() (core.BindingSpec, error) {
	kind := r.PathValue("kind")
	if kind != "q" && kind != "e" {
		return core.BindingSpec{}, notFound("a binding ends at q, a queue, or e, an exchange")
	}
	return core.BindingSpec{Source: control.ExchangeName(r.PathValue("source")), Destination: control.ExchangeName(r.name()), ToExchange: kind == "e"}, nil
}

func (r *request) bindingsBetween() (manage.Bindings, error) {
	ends, err := r.ends()
	if err != nil {
		return nil, err
	}
	bindings, err := r.caller.BindingsTo(r.vhost(), ends.Destination, ends.ToExchange)
	if reason, ok := errors.AsType[*wire.Error](err); ok && reason.Code == wire.NotFound && r.maySeeVHost() {
		return each[core.BindingInfo](nil), nil // As in RabbitMQ, there are no bindings to what is not there.
	}
	return filter(bindings, func(b *core.BindingInfo) bool { return b.Source == ends.Source }), err
}

func (r *request) maySeeVHost() bool {
	_, err := r.caller.Quotas(r.vhost())
	return err == nil
}

// binding finds the one that the path names. Scripts give a plain routing key as often as a properties key.
func (r *request) binding() (*core.BindingInfo, error) {
	bindings, err := r.bindingsBetween()
	if err != nil {
		return nil, err
	}
	key := r.PathValue("key")
	// A script may have escaped the key in its own way, or not at all.
	unescaped, notEscaped := url.QueryUnescape(key)
	var byRoutingKey *core.BindingInfo
	for b := range bindings {
		if propertiesKey(&b.BindingSpec) == key {
			return new(*b), nil
		}
		if byRoutingKey == nil && len(b.Arguments) == 0 && (b.Key == key || notEscaped == nil && b.Key == unescaped) {
			byRoutingKey = new(*b)
		}
	}
	if byRoutingKey == nil {
		return nil, notFound("there is no such binding")
	}
	return byRoutingKey, nil
}

func (r *request) getBinding() (*bindingJSON, error) {
	b, err := r.binding()
	if err != nil {
		return nil, err
	}
	return bindingListing.show(r, b), nil
}

func (r *request) deleteBinding() error {
	b, err := r.binding()
	if err != nil {
		return err
	}
	return r.caller.RemoveBinding(r.vhost(), b.BindingSpec)
}

func (r *request) postBinding() (created bool, err error) {
	spec, err := r.ends()
	if err != nil {
		return false, err
	}
	var b definitions.Binding
	if err := r.decode(&b, smallBody); err != nil {
		return false, err
	}
	spec.Key, spec.Arguments = b.RoutingKey, b.Spec().Arguments
	if err := r.caller.AddBinding(r.vhost(), spec); err != nil {
		return false, err
	}
	r.writer.Header().Set("Location", url.PathEscape(r.name())+"/"+url.PathEscape(propertiesKey(&spec)))
	return true, nil
}
