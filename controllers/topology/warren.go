package topology

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

// warren is the backend for a Warren broker of any release. It edits objects in
// place, keeps their owners' marks, and reports its changes.
type warren struct{ session *links.Session }

func (w warren) supports(resource resource) error {
	if w.session.Level() >= declare.NewerLevel {
		return nil
	}
	if fields := declare.NewerFields(resource); len(fields) > 0 {
		return needsNewerLevel(strings.Join(fields, ", "))
	}
	return nil
}

func needsNewerLevel(what string) error {
	return status.Waiting(ReasonFeatureLevel,
		"Waiting for feature level %d, which is needed for %s. Nothing was changed. The Broker's status says what holds the level back, such as an older image.",
		declare.NewerLevel, what)
}

func (warren) keepsTenantsApart() bool { return true }

func (w warren) hasVHost(name string) bool {
	_, exists := w.session.Lookup(vhostID(name))
	return exists
}

func (warren) marked(arguments amqp.Table, mark string) amqp.Table {
	arguments = maps.Clone(arguments)
	arguments[control.ManagedBy] = mark
	return arguments
}

func (w warren) declaring(ctx context.Context, vhost string, _ bool, declare func(*amqp.Channel) error) error {
	return w.session.OnChannel(ctx, vhost, declare)
}

func (w warren) declareQueue(ctx context.Context, queue *v1alpha1.Queue, d declare.Queue, mark string) (string, error) {
	arguments := w.marked(d.Arguments, mark)
	// The first release would store this argument as one of the queue's own.
	if !w.asksToDiscard(queue, d) && !w.session.FirstRelease() {
		arguments[control.KeepMessages] = true
	}
	_, err := sendQueueDeclare(ctx, w, d, arguments)
	return "", err
}

// asksToDiscard says that a manifest itself has waiting messages discarded: by its overflow, or by a TTL that is not in force yet.
func (w warren) asksToDiscard(queue *v1alpha1.Queue, d declare.Queue) bool {
	if d.Overflow() == v1alpha1.OverflowDropHead {
		return true
	}
	ttl, expires := d.Arguments[topology.MessageTTL.Argument]
	current, _ := w.session.Lookup(queueID(queue))
	inForce := control.Setting{Key: topology.MessageTTL.Key, Value: fmt.Sprint(ttl), Source: topology.FromManifest}
	return expires && (current.Effective == nil || !slices.Contains(current.Effective.Settings, inForce))
}

func (w warren) deleteQueue(ctx context.Context, id control.ObjectID, ifEmpty bool) error {
	return unlessNotEmpty(sendQueueDelete(ctx, w.session, id, ifEmpty))
}

func (w warren) deleteExchange(ctx context.Context, id control.ObjectID, _ bool) error {
	return unlessNotEmpty(sendExchangeDelete(ctx, w.session, id))
}

// unlessNotEmpty is removal for Warren, whose 406 to a delete means that there are messages.
func unlessNotEmpty(err error) error {
	if refusedWith(err, amqp.PreconditionFailed) {
		return keptNotEmpty
	}
	return removal(err)
}

func (w warren) unbind(ctx context.Context, _ *v1alpha1.Binding, object links.Object) error {
	_, err := links.Call(ctx, w.session, control.Unbind, owned(object))
	return err
}

func (warren) queueCounts(n control.Counts) v1alpha1.QueueCounts {
	return v1alpha1.QueueCounts{
		Messages: &n.Ready, Unacked: &n.Unacked, Delayed: &n.Delayed, Consumers: &n.Consumers,
		DeadLettersWaiting: n.Waiting, Damaged: n.Damaged, Dropped: n.Dropped,
	}
}

func (w warren) held(_ resource, mark string, _ control.ObjectID) []links.Object {
	return w.session.Owned(mark)
}

func (w warren) noteDeclared(_ resource, id control.ObjectID, mark string) {
	w.session.Expect(id, mark)
}

func (warren) noteBound(*v1alpha1.Binding) {}

func (warren) noteRetired(control.ObjectID) {}

func (warren) keepsMarks() bool { return true }

func (w warren) release(ctx context.Context, object links.Object) error {
	_, err := links.Call(ctx, w.session, control.Release, owned(object))
	return err
}

func owned(object links.Object) control.OwnedObject {
	return control.OwnedObject{ObjectID: object.ObjectID, ManagedBy: object.ManagedBy}
}

func (w warren) currentOwner(changed links.Object) string {
	current, _ := w.session.Lookup(changed.ID)
	return current.ManagedBy
}

func (warren) refused(text string) error { return refusedSpec(text) }

func (warren) rechecks() (ready, waiting time.Duration) { return 0, time.Minute }
