package httpapi

import (
	"slices"

	"github.com/warren-mq/warren/broker/amqp"
)

// featureJSON is one of RabbitMQ's feature flags or deprecated features. Tools ask for them to learn what a broker can do.
type featureJSON struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	DocURL      string `json:"doc_url"`
	State       string `json:"state"`
	Stability   string `json:"stability,omitempty"`
	Phase       string `json:"deprecation_phase,omitempty"`
	ProvidedBy  string `json:"provided_by"`
}

func enabled(name, description string) featureJSON {
	return featureJSON{Name: name, Description: description, State: "enabled", Stability: "required", ProvidedBy: "warren"}
}

// featureFlags are only those whose feature Warren has.
var featureFlags = []featureJSON{
	enabled("detailed_queues_endpoint", "Queues can be listed under queues/detailed."),
	enabled("drop_unroutable_metric", "Unroutable messages are counted."),
	enabled("implicit_default_bindings", "Every queue is bound to the default exchange, with no binding stored."),
	enabled("quorum_queue", "Queues can have the type quorum."),
	enabled("stream_filtering", "Consumers of a stream can filter it."),
	enabled("stream_queue", "Queues can have the type stream."),
	enabled("user_limits", "Users can have limits on connections and channels."),
	enabled("virtual_host_metadata", "Virtual hosts have a description, tags and a default queue type."),
}

func (*request) featureFlags() ([]featureJSON, error) { return featureFlags, nil }

func (r *request) enableFeatureFlag() error {
	if !slices.ContainsFunc(featureFlags, func(f featureJSON) bool { return f.Name == r.name() }) {
		return badRequest("unsupported")
	}
	return r.caller.MayAdminister()
}

func permitted(name, description string) featureJSON {
	return featureJSON{Name: name, Description: description, State: "permitted", Phase: "permitted_by_default", ProvidedBy: "warren"}
}

var transientQueues = permitted("transient_nonexcl_queues", "Queues can be neither durable nor exclusive.")

func (*request) deprecatedFeatures() ([]featureJSON, error) {
	return []featureJSON{
		{Name: "classic_queue_mirroring", Description: "Every durable queue is on every member.", State: "denied", Phase: "removed", ProvidedBy: "warren"},
		permitted("global_qos", "A prefetch limit can be shared by a channel's consumers."),
		permitted("queue_master_locator", "The argument is accepted, and changes nothing."),
		transientQueues,
	}, nil
}

// usedDeprecatedFeatures covers those whose use shows in the topology.
func (r *request) usedDeprecatedFeatures() ([]featureJSON, error) {
	queues, err := r.caller.Queues("")
	if err == nil {
		err = r.hold(r.caller.BeginStream(r.Context(), ""))
	}
	if err != nil {
		return nil, err
	}
	for q := range queues {
		if !q.Durable && !q.Exclusive {
			return []featureJSON{transientQueues}, nil
		}
	}
	return []featureJSON{}, nil
}

func (*request) version() (string, error) { return amqp.CompatibleVersion, nil }

// extensions are the scripts that plugins add to RabbitMQ's own pages.
func (*request) extensions() ([]struct{}, error) { return []struct{}{}, nil }

type authSettingsJSON struct {
	OAuth bool `json:"oauth_enabled"`
}

func (*request) authSettings() (authSettingsJSON, error) { return authSettingsJSON{}, nil }
