package backup

import (
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// Report is the outcome of an import.
type Report struct {
	Counts struct {
		VHosts      int `json:"vhosts"`
		Users       int `json:"users"`
		Permissions int `json:"permissions"`
		Exchanges   int `json:"exchanges"`
		Queues      int `json:"queues"`
		Bindings    int `json:"bindings"`
	} `json:"imported"`
	Omitted []definitions.Omission `json:"omitted"`
}

// Import adds a definitions file to a broker. It deletes nothing, and leaves managed objects as they are.
type Import struct {
	Report
	plan     *definitions.Plan
	change   *core.Change
	reserved []string
}

// NewImport reads a file for the whole broker or, if one is named, for a virtual host.
func NewImport(broker *core.Broker, data []byte, vhost string) (*Import, error) {
	file, err := definitions.Parse(data)
	if err != nil {
		return nil, invalid("%v", err)
	}
	plan, err := definitions.Resolve(file, vhost)
	if err != nil {
		return nil, invalid("%v", err)
	}
	im := &Import{plan: plan, reserved: []string{control.OperatorUser, broker.DefaultUser()}}
	im.Omitted = append([]definitions.Omission{}, plan.Omissions...)
	return im, nil
}

// Apply makes the import's changes.
func (im *Import) Apply(change *core.Change) error {
	im.change = change
	for _, step := range []func() error{im.vhosts, im.accounts, im.exchanges, im.queues, im.bindings} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

// WithoutPermission returns a copy of a user's permissions, less that on one virtual host.
func WithoutPermission(user auth.User, vhost string) []control.Permission {
	return slices.DeleteFunc(slices.Clone(user.Permissions), func(p control.Permission) bool { return p.VHost == vhost })
}

// blame names the entry that was refused. Whatever the refusal, it is the file that must change.
func blame(kind, name string, err error) error {
	return invalid("%s '%s': %s", kind, name, wire.AsError(err).Detail)
}

// count notes an object as imported, unless it has an owner.
func (im *Import) count(counter *int, kind, vhost, name, owner string) {
	if owner == "" {
		*counter++
		return
	}
	reason := fmt.Sprintf("it is managed by %s, and is left as it is", owner)
	im.Omitted = append(im.Omitted, definitions.Omission{Kind: kind, VHost: vhost, Name: name, Reason: reason})
}

func (im *Import) vhosts() error {
	for _, name := range im.plan.VHosts {
		if _, err := im.change.PutVHost(name, ""); err != nil {
			return blame("vhost", name, err)
		}
		im.Counts.VHosts++
	}
	return nil
}

func (im *Import) accounts() error {
	users := map[string]*auth.User{}
	var order []string
	// edit returns the user as it will be stored, and who owns it.
	edit := func(name string) (user *auth.User, owner string, known bool) {
		if user, known = users[name]; !known {
			stored, exists := im.change.User(name)
			user, known = &stored, exists
			users[name], order = user, append(order, name)
		}
		if slices.Contains(im.reserved, name) {
			return user, "the broker's configuration", true
		}
		return user, user.ManagedBy, known
	}

	for _, u := range im.plan.Users {
		user, owner, _ := edit(u.Name)
		credentials := definitions.Credentials{Password: u.Password, Algorithm: u.HashingAlgorithm}
		// An entry with no hash must not lock a present user out.
		if u.PasswordHash != "" {
			credentials.Hash = &u.PasswordHash
		}
		if err := credentials.ApplyTo(user); err != nil {
			return invalid("%v", err)
		}
		user.Tags = u.Tags
		im.count(&im.Counts.Users, "user", "", u.Name, owner)
	}
	for _, p := range im.plan.Permissions {
		user, owner, known := edit(p.User)
		if !known || len(user.Permissions) > auth.MaxPermissions {
			return invalid("permission on vhost '%s': user '%s' does not exist, or has more than %d", p.VHost, p.User, auth.MaxPermissions)
		}
		user.Permissions = append(WithoutPermission(*user, p.VHost), control.Permission{VHost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read})
		im.count(&im.Counts.Permissions, "permission", p.VHost, p.User, owner)
	}
	for _, name := range order {
		if user, owner, _ := edit(name); owner == "" {
			if _, err := im.change.PutUser(*user); err != nil {
				return blame("user", name, err)
			}
		}
	}
	return nil
}

func (im *Import) exchanges() error {
	for _, x := range im.plan.Exchanges {
		var owner string
		v, err := im.change.VHost(x.VHost)
		if err == nil {
			owner, err = im.change.ImportExchange(v, core.ExchangeSpec{
				Name: x.Name, Type: x.Type, Durable: !x.Durable.Transient, AutoDelete: bool(x.AutoDelete), Internal: bool(x.Internal),
				Arguments: x.Arguments,
			})
		}
		if err != nil {
			return blame("exchange", x.Name, err)
		}
		im.count(&im.Counts.Exchanges, "exchange", x.VHost, x.Name, owner)
	}
	return nil
}

func (im *Import) queues() error {
	for _, q := range im.plan.Queues {
		var owner string
		v, err := im.change.VHost(q.VHost)
		if err == nil {
			owner, err = im.change.ImportQueue(v, core.QueueSpec{
				Name: q.Name, Durable: !q.Durable.Transient, AutoDelete: bool(q.AutoDelete),
				Arguments: q.Arguments,
			})
		}
		if err != nil {
			return blame("queue", q.Name, err)
		}
		im.count(&im.Counts.Queues, "queue", q.VHost, q.Name, owner)
	}
	return nil
}

func (im *Import) bindings() error {
	for _, b := range im.plan.Bindings {
		v, err := im.change.VHost(b.VHost)
		if err == nil {
			err = im.change.Bind(v, core.BindingSpec{
				Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == control.KindExchange, Key: b.RoutingKey, Arguments: b.Arguments,
			})
		}
		if err != nil {
			return blame("binding", b.Source+" to "+b.Destination, err)
		}
		im.Counts.Bindings++
	}
	return nil
}
