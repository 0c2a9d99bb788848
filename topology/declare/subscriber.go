package declare

import (
	"fmt"
	"slices"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/topology"
)

// Violation is a field of a subscriber's resource that asks for more than a subscriber may have.
type Violation struct {
	Field string
	// Rule ends a sentence that begins "A subscriber may".
	Rule string
}

// SubscriberTags is the Violation of a User that has tags, and a permission where its namespace only subscribes.
var SubscriberTags = Violation{"spec.tags", "not open it in the console or the HTTP API. Remove spec.tags, or keep them for another User"}

// SubscriberViolations lists the ways in which a subscriber's queue could read, fill or block what is the owner's.
// The shares are those that make it a subscriber, and isOthers says whether a queue belongs to another namespace.
func (q Queue) SubscriberViolations(shares []v1alpha1.Share, isOthers func(queue string) bool) (violations []Violation) {
	add := func(broken bool, field, rule string) {
		if broken {
			violations = append(violations, Violation{"spec." + field, rule})
		}
	}
	add(!slices.ContainsFunc(shares, func(share v1alpha1.Share) bool { return share.AllowsQueue(q.Name) }),
		"name", fmt.Sprintf("have only queues whose names start with %q. Set spec.name", shares[0].QueuePrefix))
	if q.Type == v1alpha1.QueueStream {
		add(!q.Has(topology.MaxBytes), topology.RetainedBytesField, "not hold back its publishers. Set spec.retention.maxBytes")
	} else {
		const rule = "not hold back its publishers. Set spec.maxBytes, and spec.overflow to drop-head"
		add(!q.Has(topology.MaxBytes), topology.MaxBytes.Field, rule)
		add(q.Overflow() != v1alpha1.OverflowDropHead, topology.Overflow.Field, rule)
	}
	add(q.Has(topology.UniqueIDs) || q.Has(topology.DeduplicationWindow),
		topology.DeduplicationWindow.Field, "not deduplicate there. Remove spec.deduplicationWindow and "+topology.UniqueIDs.Argument)
	exchange, deadLetters := q.Arguments[topology.DeadLetterExchange.Argument]
	target, _ := q.Arguments[topology.DeadLetterRoutingKey.Argument].(string)
	add(deadLetters && (exchange != "" || target == "" || isOthers(target)),
		"deadLetter", `send dead letters only to a Queue of its own. Set spec.deadLetter to {exchange: "", routingKey: <that queue>}`)
	return violations
}
