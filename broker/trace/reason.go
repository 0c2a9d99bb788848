package trace

import (
	"fmt"
	"strings"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// reason puts a router's decision into words.
func reason(kind string, binding control.TopologyBinding, message *routing.Message, matched bool) string {
	either := func(yes, no string) string {
		if matched {
			return yes
		}
		return no
	}
	key := fmt.Sprintf("%q", message.Keys[0])
	if len(message.Keys) > 1 {
		key += " (with its CC and BCC keys)"
	}
	switch kind {
	case routing.Fanout, routing.Deduplicating:
		return "a fanout exchange sends everything to every binding"
	case routing.Topic:
		return fmt.Sprintf("%s %s the pattern %q", key, either("matches", "does not match"), binding.RoutingKey)
	case routing.Headers:
		return headersReason(binding.Arguments, message.Properties.Headers())
	case routing.ConsistentHash:
		return fmt.Sprintf("its hash %s this binding, of weight %s", either("picks", "does not pick"), binding.RoutingKey)
	default:
		return fmt.Sprintf("%s %s the binding key %q", key, either("is", "is not"), binding.RoutingKey)
	}
}

func headersReason(arguments wire.Table, headers wire.RawTable) string {
	conditions, all, _ := routing.HeaderConditions(arguments)
	quantifier := "any"
	if all {
		quantifier = "all"
	}
	if len(conditions) == 0 {
		return fmt.Sprintf("it needs %s of no headers", quantifier)
	}
	findings := make([]string, len(conditions))
	for i, wanted := range conditions {
		switch got, present := headers.Get(wanted.Name); {
		case !present:
			findings[i] = wanted.Name + " is missing"
		case wanted.Value.Kind == wire.KindVoid || got.Equal(wanted.Value):
			findings[i] = wanted.Name + " matches"
		default:
			findings[i] = fmt.Sprintf("%s is %s, not %s", wanted.Name, literal(got), literal(wanted.Value))
		}
	}
	return fmt.Sprintf("it needs %s of its headers: %s", quantifier, strings.Join(findings, "; "))
}

// literal quotes text, so that 7 and "7" can be told apart.
func literal(value wire.Value) string {
	if value.IsText() {
		return fmt.Sprintf("%q", value.Data)
	}
	return value.String()
}
