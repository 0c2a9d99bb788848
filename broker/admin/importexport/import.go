package importexport

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Report is the outcome of an import.
type Report struct {
	// DryRun says that nothing has changed, and this is what would.
	DryRun bool `json:"dry_run,omitempty"`
	Counts struct {
		VHosts           int `json:"vhosts"`
		Users            int `json:"users"`
		Permissions      int `json:"permissions"`
		TopicPermissions int `json:"topic_permissions"`
		GlobalParameters int `json:"global_parameters"`
		Policies         int `json:"policies"`
		Exchanges        int `json:"exchanges"`
		Queues           int `json:"queues"`
		Bindings         int `json:"bindings"`
	} `json:"imported"`
	// Replaced names what the broker had and the file overwrites. It never holds a password or a hash.
	Replaced []definitions.Omission `json:"replaced"`
	Omitted  []definitions.Omission `json:"omitted"`
	// NewUsers names the logins that the broker did not have. Any of them may have been deleted since the file was written.
	NewUsers []string `json:"new_users,omitempty"`
}

// Import adds a definitions file to a broker. It deletes nothing, discards no message, and leaves managed objects as they are.
type Import struct {
	Report
	plan   *definitions.Plan
	change *core.Change
	// reserved are the users that the broker's configuration defines.
	reserved []string
}

// MaxFileSize is the largest file that a broker with that much memory reads.
func MaxFileSize(memoryLimit int64) int64 { return min(memoryLimit/16, 256<<20) }

// memoryPerEntry keeps the decoded entries of a file to a small part of the memory, however short their text is.
const memoryPerEntry = 2 << 10

// NewImport reads a file for the whole broker or, if one is named, for a virtual host.
func NewImport(broker *core.Broker, data []byte, vhost string) (*Import, error) {
	file, err := definitions.ParseUpTo(data, int(min(broker.MemoryLimit()/memoryPerEntry, definitions.MaxEntries)))
	if err != nil {
		return nil, invalid("%v", err)
	}
	plan, err := definitions.Resolve(file, vhost)
	if err != nil {
		return nil, invalid("%v", err)
	}
	plan.AddDeliveryLimitPolicies()
	if broker.Log().Level() < journal.Level2 {
		plan.KeepToLevel1()
	}
	im := &Import{plan: plan, reserved: []string{control.OperatorUser, broker.DefaultUser()}}
	im.Replaced, im.Omitted = []definitions.Omission{}, append([]definitions.Omission{}, plan.Omissions...)
	return im, nil
}

// Apply makes the import's changes.
func (im *Import) Apply(change *core.Change) error {
	im.change, change.DryRun, change.KeepMessages = change, im.DryRun, true
	for _, step := range []func() error{im.vhosts, im.accounts, im.parameters, im.policies, im.exchanges, im.queues, im.bindings} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

// refused names the entry that was refused. Whatever the refusal, it is the file that must change.
func refused(kind, name string, err error) error {
	return invalid("%s '%s': %s", kind, name, wire.AsError(err).Detail)
}

// count notes an object as imported, unless it has an owner.
func (im *Import) count(counter *int, kind, vhost, name, owner string) {
	if owner == "" {
		*counter++
		return
	}
	im.omit(kind, vhost, name, "it is managed by %s, and is left as it is", owner)
}

func (im *Import) omit(kind, vhost, name, reason string, args ...any) {
	im.Omitted = append(im.Omitted, definitions.Omission{Kind: kind, VHost: vhost, Name: name, Reason: fmt.Sprintf(reason, args...)})
}

// compare notes a value that the file replaces with another.
func compare[T any](im *Import, kind, vhost, name, what string, old, next T) {
	before, _ := json.Marshal(old) //nolint:errchkjson // all that a broker stores has a JSON form
	after, _ := json.Marshal(next) //nolint:errchkjson // so has all that a file holds
	if !bytes.Equal(before, after) {
		im.replace(kind, vhost, name, fmt.Sprintf("%s: %.500s becomes %.500s", what, before, after))
	}
}

func (im *Import) replace(kind, vhost, name, reason string) {
	im.Replaced = append(im.Replaced, definitions.Omission{Kind: kind, VHost: vhost, Name: name, Reason: reason})
}

func (im *Import) vhosts() error {
	for _, v := range im.plan.VHosts {
		created, err := im.change.PutVHost(v.Name, "")
		if err != nil {
			return refused("vhost", v.Name, err)
		}
		old := im.change.VHostSettings(v.Name)
		next := old
		v.ApplyTo(&next)
		if owner := im.change.VHostOwner(v.Name); owner != "" && !next.Equal(&old) {
			im.count(&im.Counts.VHosts, "vhost", "", v.Name, owner)
			continue
		}
		if err := im.change.ConfigureVHost(v.Name, next); err != nil {
			return refused("vhost", v.Name, err)
		}
		if !created {
			compare(im, "vhost", "", v.Name, "its settings", old, next)
		}
		im.Counts.VHosts++
	}
	return nil
}

func (im *Import) parameters() error {
	for _, p := range im.plan.GlobalParameters {
		old, err := im.change.PutParameter(core.Parameter{Name: p.Name, Value: p.Value})
		if err != nil {
			return refused("global parameter", p.Name, err)
		}
		// The values are not shown, since they may hold secrets.
		if next, _ := json.Marshal(p.Value); old != nil && !bytes.Equal(old, next) {
			im.replace("global parameter", "", p.Name, "it gets another value")
		}
		im.Counts.GlobalParameters++
	}
	return nil
}

func (im *Import) policies() error {
	for _, p := range im.plan.Policies {
		kind := definitions.PolicyKind(&p)
		old, exists := im.change.Policy(p.VHost, p.Name, p.Operator)
		im.count(&im.Counts.Policies, kind, p.VHost, p.Name, old.ManagedBy)
		if old.ManagedBy != "" {
			continue
		}
		if _, err := im.change.PutPolicy(p, ""); err != nil {
			return refused(kind, p.Name, err)
		}
		if exists {
			compare(im, kind, p.VHost, p.Name, "it", unnamed(old.Policy), unnamed(p))
		}
	}
	return nil
}

func unnamed(p topology.Policy) definitions.Policy {
	p.VHost, p.Name = "", ""
	return definitions.NewPolicy(&p)
}

func (im *Import) exchanges() error {
	for _, x := range im.plan.Exchanges {
		var owner string
		v, err := im.change.VHost(x.VHost)
		if err == nil {
			owner, err = im.change.ImportExchange(v, x.Spec())
		}
		if err != nil {
			return refused("exchange", x.Name, err)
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
			owner, err = im.change.ImportQueue(v, q.Spec())
		}
		if err != nil {
			return refused("queue", q.Name, err)
		}
		im.count(&im.Counts.Queues, "queue", q.VHost, q.Name, owner)
	}
	return nil
}

func (im *Import) bindings() error {
	for _, b := range im.plan.Bindings {
		v, err := im.change.VHost(b.VHost)
		if err == nil {
			err = im.change.Bind(v, b.Spec())
		}
		if err != nil {
			return refused("binding", b.String(), err)
		}
		im.Counts.Bindings++
	}
	return nil
}
