package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// A preparation makes what the broker lacks of one virtual host or queue of a backup. It goes through
// the checks of a declare, since the backup comes from outside, and changes nothing that exists.
type preparation struct {
	*Change
	request  *control.Restoration
	byPrefix map[string][]storedEntry
	streams  map[uint64]map[string][]byte // the values under stream.Prefix, by owner
	vhost    *VHost
	result   control.Prepared
	// settings are those of a virtual host that it has made.
	settings *topology.VHostSettings
	fillings []filling
	// resumes says that an earlier restore from this backup stopped half way. Unless one did, occupied is the refusal.
	resumes  bool
	occupied error
}

// PrepareRestore returns the step of a Change that readies the broker for part of a backup, and fills in the result.
func PrepareRestore(request *control.Restoration, result *control.Prepared) (apply func(*Change) error, err error) {
	p := &preparation{request: request, byPrefix: map[string][]storedEntry{}, streams: map[uint64]map[string][]byte{}}
	if err := p.decode(); err != nil {
		return nil, err
	}
	return func(c *Change) error {
		if err := cmp.Or(c.requireLevel("a restore into a running broker"), checkName("backup name", request.Backup)); err != nil {
			return err
		}
		p.Change, c.KeepMessages = c, true
		for _, step := range []func() error{p.makeVHost, p.makePolicies, p.makeQueues, p.makeExchanges, p.makeBindings, p.limitQueues, p.start} {
			if err := step(); err != nil {
				return err
			}
		}
		*result = p.result
		return nil
	}, nil
}

func (p *preparation) decode() error {
	for key, value := range p.request.Metadata {
		prefix, id := splitKey(key)
		if prefix == stream.Prefix {
			if p.streams[id] == nil {
				p.streams[id] = map[string][]byte{}
			}
			p.streams[id][key] = value
			continue
		}
		empty := storedKinds[prefix]
		if empty == nil {
			return refuse("the backup's key %.100q is of an unknown kind", key)
		}
		object := empty()
		if err := json.Unmarshal(value, object); err != nil {
			return refuse("the backup's key %.100q cannot be read: %v", key, err)
		}
		p.byPrefix[prefix] = append(p.byPrefix[prefix], storedEntry{key: key, id: id, object: object})
	}
	for _, entries := range p.byPrefix {
		slices.SortFunc(entries, func(a, b storedEntry) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.key, b.key)) })
	}
	return nil
}

// each visits the objects under a prefix, in the order that they were made.
func each[Stored storedObject](p *preparation, prefix string, visit func(id uint64, stored Stored) error) error {
	for _, entry := range p.byPrefix[prefix] {
		if err := visit(entry.id, entry.object.(Stored)); err != nil {
			return err
		}
	}
	return nil
}

// tableOf checks a table that came from outside.
func tableOf(raw wire.RawTable) (wire.Table, error) {
	if err := checkTable(raw); err != nil {
		return nil, err
	}
	return raw.Table(), nil
}

func checkTable(raw wire.RawTable) error {
	if err := raw.Normalize(); err != nil {
		return refuse("a table in the backup is malformed: %v", err)
	}
	return nil
}

func (p *preparation) makeVHost() (err error) {
	name := p.request.VHost
	if p.request.Queue == "" {
		name = cmp.Or(p.request.As, name)
	}
	p.result.VHost = name
	if p.request.Queue == "" && p.broker.vhosts[name] == nil {
		p.result.Created.VHosts++
		if _, err := p.PutVHost(name, ""); err != nil {
			return err
		}
		if err := each(p, vhostPrefix, p.configure); err != nil {
			return err
		}
		if err := each(p, userPrefix, p.grant); err != nil {
			return err
		}
	}
	p.vhost, err = p.VHost(name)
	return err
}

// configure leaves out the limit on queues, which may have been lowered to below the number that there were.
func (p *preparation) configure(_ uint64, stored *storedVHost) error {
	p.settings = &stored.VHostSettings
	settings := stored.VHostSettings
	settings.Limits.Queues = nil
	return p.ConfigureVHost(p.result.VHost, settings)
}

func (p *preparation) limitQueues() error {
	if p.settings == nil {
		return nil
	}
	return p.ConfigureVHost(p.result.VHost, *p.settings)
}

// grant gives a user back the rights that went with a deleted virtual host. Nobody gains any in a copy.
func (p *preparation) grant(_ uint64, stored *storedUser) error {
	user, exists := p.User(stored.Name)
	if !exists || user.ManagedBy != "" || p.result.VHost != p.request.VHost {
		return nil
	}
	for _, permission := range stored.Permissions {
		user.SetPermission(permission)
		p.result.Created.Permissions++
	}
	for _, permission := range stored.TopicPermissions {
		user.SetTopicPermission(permission)
	}
	_, err := p.PutUser(user)
	return err
}

func (p *preparation) makePolicies() error {
	return each(p, policyPrefix, func(_ uint64, s *storedPolicy) error {
		if _, exists := p.Policy(p.vhost.name, s.Name, s.Operator); exists {
			return nil
		}
		if err := checkTable(s.Definition); err != nil {
			return err
		}
		policy := s.policy()
		policy.VHost = p.vhost.name
		p.result.Created.Policies++
		_, err := p.PutPolicy(policy, "")
		return err
	})
}

func (p *preparation) makeQueues() error {
	return each(p, queuePrefix, func(id uint64, s *storedQueue) (err error) {
		spec := QueueSpec{Name: s.Name, Durable: true, AutoDelete: s.AutoDelete}
		spec.Arguments, err = tableOf(s.Arguments)
		if err != nil {
			return err
		}
		if p.request.Queue != "" && p.request.As != "" {
			spec.Name = p.request.As
			if reserved(spec.Name) {
				return errReservedQueue(spec.Name)
			}
		}
		q := p.vhost.queues[spec.Name]
		switch {
		case q != nil && q.owner != nil:
			return q.errLocked()
		case q != nil && (q.stream != nil) != (spec.Class() == topology.Streams):
			return refuse("%s is a %s queue, and that of the backup is a %s one; restore it under another name", q, q.spec.Type(), spec.Type())
		case q != nil:
			return p.addTarget(id, q, false)
		case s.Subscriber != "":
			// It would come back as the owner's, and its dead letters could reach any queue.
			p.result.Omitted = append(p.result.Omitted, fmt.Sprintf("queue %q is a subscriber's: apply its Queue, and then restore it", s.Name))
			return nil
		}
		return p.makeQueue(id, spec, s)
	})
}

func (p *preparation) makeQueue(id uint64, spec QueueSpec, stored *storedQueue) error {
	if !hasType(&spec) && p.vhost.defaultQueueType() != topology.Classic {
		spec.Arguments = spec.Arguments.With(topology.Type.Argument, wire.String(string(topology.Classic)))
	}
	if _, err := p.declareQueue(p.vhost, spec, nil); err != nil {
		return err
	}
	q := p.vhost.queues[spec.Name]
	if stored.DefaultType || stored.keepsMessages() {
		// Clients that name no type must still be able to declare it, and a queue that had an owner must still drop nothing.
		q.defaultType, q.ownership.ReleasedBy = stored.DefaultType, stored.lastOwner()
		p.saveQueue(q, "")
		p.reconfigure(q, q.newSettings(q.match))
	}
	if q.stream != nil {
		// Nobody else can reach it yet.
		q.stream.Continue(p.streams[id], p.request.First[id])
		q.stream.Record(p.operation.records())
		p.wake(q)
	}
	p.result.Created.Queues++
	return p.addTarget(id, q, true)
}

func (p *preparation) makeExchanges() error {
	return each(p, exchangePrefix, func(id uint64, s *storedExchange) error {
		created := p.vhost.exchanges[s.Name] == nil
		if created {
			arguments, err := tableOf(s.Arguments)
			if err != nil {
				return err
			}
			spec := ExchangeSpec{Name: s.Name, Type: s.Type, Durable: true, AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: arguments}
			if _, err := p.DeclareExchange(p.vhost, spec); err != nil {
				return err
			}
			p.result.Created.Exchanges++
		}
		x := p.vhost.exchanges[s.Name]
		switch _, hasMessages := p.request.First[id]; {
		case x != nil && x.hold != nil:
			return p.addTarget(id, x.hold, created)
		case hasMessages:
			p.result.Omitted = append(p.result.Omitted, fmt.Sprintf("exchange %q no longer delays messages, so those that it held are left out", s.Name))
		}
		return nil
	})
}

// makeBindings passes over those with an end that is gone. A queue that was only emptied keeps the bindings that it has.
func (p *preparation) makeBindings() error {
	if p.request.Queue != "" && p.result.Created.Queues == 0 {
		return nil
	}
	return each(p, bindingPrefix, func(_ uint64, s *storedBinding) error {
		arguments, err := tableOf(s.Arguments)
		if err != nil {
			return err
		}
		spec := BindingSpec{Source: s.Source, Destination: s.Destination, ToExchange: s.ToExchange, Key: s.Key, Arguments: arguments}
		if binding, exists, gone := p.vhost.findBinding(spec); exists || gone != nil || !binding.to.isOwners() {
			return nil
		}
		p.result.Created.Bindings++
		return p.Bind(p.vhost, spec)
	})
}
