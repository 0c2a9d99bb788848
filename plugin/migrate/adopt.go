package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/admin/definitions"
)

// While it follows, a migration takes in the exchanges, queues and bindings that the source gains in the plan's virtual
// hosts. It imports each once, and nothing else: an import of the whole would undo what has since been changed in Warren.

// These bound the time between two looks at the source's definitions.
const adoptPause, maxAdoptPause = 2 * time.Second, 20 * time.Second

// declaration is an exchange, a queue or a binding.
type declaration struct {
	id   declarationID
	file declarations
}

// declarationID has the name of an exchange or a queue, or all of a binding.
type declarationID struct{ kind, vhost, name string }

// declarations is a definitions file.
type declarations struct {
	Exchanges []definitions.Exchange `json:"exchanges,omitempty"`
	Queues    []definitions.Queue    `json:"queues,omitempty"`
	Bindings  []definitions.Binding  `json:"bindings,omitempty"`
}

// declarationsOf lists a plan's in an order in which they can be imported. It leaves out
// auto-delete queues, which in Warren would never have the consumer whose leaving deletes them.
func declarationsOf(p *definitions.Plan) (all []declaration) {
	for i, x := range p.Exchanges {
		all = append(all, declaration{declarationID{"exchange", x.VHost, x.Name}, declarations{Exchanges: p.Exchanges[i : i+1]}})
	}
	lasting := map[queueID]bool{}
	for i, q := range p.Queues {
		if !q.AutoDelete {
			lasting[queueID{q.VHost, q.Name}] = true
			all = append(all, declaration{declarationID{"queue", q.VHost, q.Name}, declarations{Queues: p.Queues[i : i+1]}})
		}
	}
	for i, b := range p.Bindings {
		if b.Spec().ToExchange || lasting[queueID{b.VHost, b.Destination}] {
			arguments, _ := json.Marshal(b.Arguments) //nolint:errchkjson // they were read from JSON
			name := fmt.Sprintf("%s %s %s", b.String(), b.DestinationType, arguments)
			all = append(all, declaration{declarationID{"binding", b.VHost, name}, declarations{Bindings: p.Bindings[i : i+1]}})
		}
	}
	return all
}

func (m *Mover) adoptUntil(ctx context.Context) {
	imported := map[declarationID]bool{}
	for _, d := range declarationsOf(m.plan.resolved) {
		imported[d.id] = true
	}
	for pause(ctx, adoptPause); ctx.Err() == nil; {
		began := time.Now()
		now, err := m.survey(ctx)
		// An export is costly for the source, so a large one is made less often.
		rest := min(adoptPause+9*time.Since(began), maxAdoptPause)
		var troubles []string
		if err == nil {
			troubles = m.adopt(ctx, now, imported)
		} else {
			troubles = []string{"looking for new queues: " + err.Error()}
		}
		if ctx.Err() == nil {
			m.mu.Lock()
			m.troubles = troubles
			m.mu.Unlock()
		}
		pause(ctx, rest)
	}
}

// adopt imports one at a time, so that one which Warren refuses holds up no other. It says why each was refused.
func (m *Mover) adopt(ctx context.Context, now *survey, imported map[declarationID]bool) (troubles []string) {
	vhosts := map[string]bool{}
	for _, v := range m.plan.resolved.VHosts {
		vhosts[v.Name] = true
	}
	for _, d := range declarationsOf(now.resolved) {
		if imported[d.id] || !vhosts[d.id.vhost] {
			continue
		}
		file, err := json.Marshal(d.file)
		if err == nil {
			err = m.To.call(ctx, http.MethodPost, "definitions", file, nil)
		}
		imported[d.id] = err == nil
		if err != nil {
			troubles = append(troubles, fmt.Sprintf("the new %s %q in vhost %q: %v", d.id.kind, d.id.name, d.id.vhost, err))
		}
	}

	m.mu.Lock()
	known := map[queueID]*Queue{}
	for _, q := range m.plan.Queues {
		known[queueID{q.VHost, q.Name}] = q
	}
	var gained []*Queue
	for _, q := range known {
		q.deleted = true
	}
	for _, listed := range now.queues {
		switch q := known[queueID{listed.VHost, listed.Name}]; {
		case listed.whyItStays(imported[declarationID{"queue", listed.VHost, listed.Name}]) != "":
		case q == nil:
			gained = append(gained, newQueue(listed))
		default:
			q.deleted = false
		}
	}
	m.mu.Unlock()

	if err := m.prepare(ctx, m.plan, gained); err != nil {
		return append(troubles, "taking in new queues: "+err.Error())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.plan.Queues = append(m.plan.Queues, gained...)
	slices.SortFunc(m.plan.Queues, byName)
	return troubles
}
