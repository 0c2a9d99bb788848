package core

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// ownership says which Kubernetes resource manages an object.
type ownership struct {
	ManagedBy string `json:"managedBy,omitempty"`
	// ReleasedBy is the last owner of an object that has none now.
	ReleasedBy string `json:"releasedBy,omitempty"`
}

func (o *ownership) managed() bool { return o.ManagedBy != "" }

// keepsMessages outlasts a release, for an object is released so that its messages are not lost.
func (o *ownership) keepsMessages() bool { return o.lastOwner() != "" }

func (o *ownership) lastOwner() string { return o.ManagedBy + o.ReleasedBy } // one of them is empty

// setOwner gives an object its owner from now on, or none.
func (c *Change) setOwner(o *ownership, owner string) {
	next := ownership{ManagedBy: owner}
	if owner == "" {
		next.ReleasedBy = o.lastOwner()
	}
	assign(c, o, next)
}

// ManagedError refuses a change because a resource manages the object, and not because of who asks.
type ManagedError struct{ error }

// Unwrap returns the *wire.Error.
func (e *ManagedError) Unwrap() error { return e.error }

// RefuseManaged returns a *ManagedError.
func RefuseManaged(verb, what, owner string) error {
	return &ManagedError{wire.Errorf(wire.AccessRefused, "cannot %s %s: it is managed by %s", verb, what, owner)}
}

// guard refuses to let anyone but the operator touch a managed object.
func (c *Change) guard(o *ownership, verb string, what fmt.Stringer) error {
	if o.managed() && !c.Operator && !c.mayOwn {
		return RefuseManaged(verb, what.String(), o.ManagedBy)
	}
	return nil
}

// checkOwner refuses to let anyone but the operator set an owner.
func (c *Change) checkOwner(setsOwner bool) error {
	if setsOwner && !c.Operator && !c.mayOwn {
		return wire.Errorf(wire.AccessRefused, "only the operator may set %s", control.ManagedBy)
	}
	return nil
}

// manifest is what a declaration asks for with control.ManagedBy and the arguments that go with it.
type manifest struct {
	present      bool
	owner        string // empty to release
	subscriber   string
	keepMessages bool
}

func (m manifest) releases() bool { return m.present && m.owner == "" }

// takeManifest removes those arguments from a declaration's, and sorts the rest.
func takeManifest(arguments *wire.Table) (manifest, error) {
	owner, present := arguments.Get(control.ManagedBy)
	if !present {
		*arguments = arguments.Sorted()
		return manifest{}, nil
	}
	if owner.Kind != wire.KindString {
		return manifest{}, refuse("invalid arg '%s': {unacceptable_type,%s}", control.ManagedBy, owner.Kind)
	}
	subscriber, _ := arguments.Get(control.Subscriber)
	keep, _ := arguments.Get(control.KeepMessages)
	m := manifest{present: true, owner: string(owner.Data), subscriber: string(subscriber.Data)}
	m.keepMessages, _ = keep.Bool()
	// A manifest's maps have no order, and reach the broker in a different one each time.
	*arguments = arguments.Without(control.ManagedBy).Without(control.Subscriber).Without(control.KeepMessages).SortedThroughout()
	return m, nil
}

// takeManifest also checks that the change may set an owner.
func (c *Change) takeManifest(arguments *wire.Table) (manifest, error) {
	m, err := takeManifest(arguments)
	if err != nil {
		return m, err
	}
	c.KeepMessages = c.KeepMessages || m.keepMessages
	return m, c.checkOwner(m.present)
}

// Release answers control.Release.
func (c *Change) Release(owned control.OwnedObject) error {
	object, err := c.findOwned(owned)
	if object != nil {
		object.release(c)
	}
	return err
}

// UnbindOwned answers control.Unbind.
func (c *Change) UnbindOwned(owned control.OwnedObject) error {
	object, err := c.findOwned(owned)
	if err == nil && owned.Kind != control.KindBinding {
		return refuse("cannot unbind a %s", owned.Kind)
	}
	if binding, ok := object.(*Binding); ok {
		c.removeBinding(binding)
	}
	return err
}

// ownable is an object that can have an owner.
type ownable interface {
	reportable
	release(c *Change)
}

// findOwned returns an object if it still has that owner.
func (c *Change) findOwned(owned control.OwnedObject) (ownable, error) {
	if err := c.checkOwner(true); err != nil {
		return nil, err
	}
	object, ok := c.broker.find(owned.ObjectID).(ownable)
	if !ok || owned.ManagedBy == "" || object.report().ManagedBy != owned.ManagedBy {
		return nil, nil
	}
	if v := c.broker.vhosts[owned.VHost]; v != nil {
		c.lock(v)
	}
	return object, nil
}

func (v *VHost) release(c *Change)    { c.saveVHost(v, "") }
func (x *Exchange) release(c *Change) { c.saveExchange(x, "") }
func (q *Queue) release(c *Change)    { c.saveQueue(q, "") }
func (b *Binding) release(c *Change)  { c.saveBinding(b, "") }
func (p *policy) release(c *Change)   { c.savePolicy(p, "") }

func (u *user) release(c *Change) {
	account := u.User
	account.ManagedBy = ""
	c.saveUser(account)
}
