package definitions

import (
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// KeepToLevel1 takes out of the plan, and names, all that a broker cannot store until its feature level is 2.
// Importing the file again then adds it.
func (p *Plan) KeepToLevel1() {
	r := resolver{Plan: *p, left: map[object]bool{}}
	for _, policy := range r.Policies {
		r.postpone(PolicyKind(&policy), policy.VHost, policy.Name, "it")
	}
	for _, parameter := range r.GlobalParameters {
		r.postpone("global parameter", "", parameter.Name, "it")
	}
	r.Policies, r.GlobalParameters = nil, nil
	r.postponeVHostSettings()
	r.postponeAccounts()
	r.postponeTopology()
	*p = r.Plan
}

func (r *resolver) postpone(kind, vhost, name, what string) {
	r.omit(kind, vhost, name, "%s needs feature level 2: import the file again once the broker has reached it", what)
}

func (r *resolver) postponeVHostSettings() {
	for i, v := range r.VHosts {
		var settings topology.VHostSettings
		v.ApplyTo(&settings)
		if settings.DefaultQueueType == topology.Classic {
			settings.DefaultQueueType = ""
		}
		if !settings.Equal(&topology.VHostSettings{}) {
			r.postpone("vhost", "", v.Name, "a description, tag, default queue type, limit or other setting")
			r.VHosts[i] = VHost{Name: v.Name}
		}
	}
}

func (r *resolver) postponeAccounts() {
	for i := range r.Users {
		u := &r.Users[i]
		var limits topology.Limits
		UserLimits.Apply(u.Limits, &limits)
		if limits != (topology.Limits{}) {
			r.postpone("user", "", u.Name, "a limit")
			u.Limits = nil
		}
		if u.HashingAlgorithm == auth.MD5 && u.Password == nil && u.PasswordHash != "" {
			r.postpone("user", "", u.Name, "its MD5 password hash")
			u.PasswordHash, u.HashingAlgorithm = "", ""
		}
	}
	// Without its topic permissions, a permission would allow every key.
	narrowed := map[[2]string]bool{}
	for _, p := range r.TopicPermissions {
		r.postpone("topic permission", p.VHost, p.User, "that on exchange '"+p.Exchange+"'")
		narrowed[[2]string{p.VHost, p.User}] = true
	}
	r.TopicPermissions = nil
	r.Permissions = slices.DeleteFunc(r.Permissions, func(p Permission) bool {
		if narrowed[[2]string{p.VHost, p.User}] {
			r.omit(KindPermission, p.VHost, p.User, "it is left out with the topic permissions that narrow it")
		}
		return narrowed[[2]string{p.VHost, p.User}]
	})
}

func (r *resolver) postponeTopology() {
	postponed := func(o object, newest *topology.Setting) bool {
		if newest != nil {
			r.left[o] = true
			r.postpone(string(o.kind), o.vhost, o.name, "it is left out, since "+newest.Argument)
		}
		return newest != nil
	}
	r.Exchanges = slices.DeleteFunc(r.Exchanges, func(x Exchange) bool {
		spec := x.Spec()
		return postponed(object{control.KindExchange, x.VHost, x.Name}, topology.Newest(spec.Class(), spec.Arguments))
	})
	r.Queues = slices.DeleteFunc(r.Queues, func(q Queue) bool {
		spec := q.Spec()
		return postponed(object{control.KindQueue, q.VHost, q.Name}, topology.Newest(spec.Class(), spec.Arguments))
	})
	r.Bindings = slices.DeleteFunc(r.Bindings, func(b Binding) bool {
		if r.isDangling(&b) {
			r.omitDangling(&b)
		}
		return r.isDangling(&b)
	})
}
