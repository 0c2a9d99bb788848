// Package migrate takes a running RabbitMQ into Warren: its definitions, and then its messages.
//
// It keeps no state of its own. What is left to do is what the source still holds, so a
// migration that was interrupted is simply run again.
package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/importexport"
	"github.com/warren-mq/warren/broker/auth"
)

const (
	connectionName = "kubectl warren migrate"
	// messagesKind is the kind of the omission of a queue's messages.
	messagesKind = "the messages of queue"
)

// Migration is from one broker to another.
type Migration struct {
	From, To Broker
	// VHost, if set, confines it to one virtual host and the users who have permissions there.
	VHost string
}

// Plan is what a migration will do.
type Plan struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Definitions is the destination's own account of the import. Its omissions include the messages that stay.
	Definitions importexport.Report `json:"definitions"`
	// Queues are those whose messages move, in order of virtual host and name.
	Queues []*Queue `json:"queues"`

	file     []byte
	login    string
	resolved *definitions.Plan
}

// Queue is one queue's part in a migration.
type Queue struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	// Stream says that the source keeps its messages. Those that have been copied are not counted there.
	Stream bool `json:"stream,omitempty"`
	// AtStart is how many messages the source had ready.
	AtStart int64 `json:"atStart"`
	// Moved is how many the destination has confirmed in this run.
	Moved int64 `json:"moved"`
	// Left is how many the source has ready at the end, and Unacknowledged how many its own consumers hold.
	Left           int64 `json:"left"`
	Unacknowledged int64 `json:"unacknowledged"`
	// HeldBack is how many more it has at the end, which wait for a retry or for a dead-letter target.
	HeldBack int64 `json:"heldBack,omitempty"`
	// Before and After are how many the destination has ready.
	Before int64 `json:"destinationBefore"`
	After  int64 `json:"destinationAfter"`
	// New says that the source has gained the queue since the plan was made, and that it was not taken in.
	New bool `json:"new,omitempty"`

	// deleted says that the source no longer has it.
	deleted bool
	// copied is the offset from which on the destination lacked a stream, when it was last asked.
	copied atomic.Int64
}

// AtSource is how many messages the source still has at the end, in any state.
func (q *Queue) AtSource() int64 { return q.Left + q.Unacknowledged + q.HeldBack }

type queueID struct{ vhost, name string }

func byName(a, b *Queue) int {
	return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
}

// Messages is how many there are to move.
func (p *Plan) Messages() (count int64) {
	for _, q := range p.Queues {
		count += q.AtStart
	}
	return count
}

// survey is what the source has at one moment.
type survey struct {
	exported export
	file     *definitions.File
	resolved *definitions.Plan
	queues   []listed
}

// survey lists the queues before the export, so that one which is declared in between counts as new.
func (m *Migration) survey(ctx context.Context) (*survey, error) {
	s := &survey{}
	var listErr error
	s.queues, listErr = m.From.queues(ctx, m.VHost)
	if err := m.From.call(ctx, http.MethodGet, "definitions", nil, &s.exported); err != nil {
		return nil, fmt.Errorf("reading the source's definitions, which takes its management API (--from-api) and an administrator: %w", err)
	}
	if m.VHost != "" && !s.exported.keepVHost(m.VHost) {
		return nil, fmt.Errorf("the source has no virtual host %q", m.VHost)
	}
	encoded, err := json.Marshal(s.exported)
	if err == nil {
		s.file, err = definitions.Parse(encoded)
	}
	if err == nil {
		s.resolved, err = definitions.Resolve(s.file, "")
	}
	if err != nil {
		return nil, fmt.Errorf("the destination would refuse the definitions: %w", err)
	}
	return s, listErr
}

// Plan reads both brokers, and changes neither.
func (m *Migration) Plan(ctx context.Context) (*Plan, error) {
	source, err := m.survey(ctx)
	if err != nil {
		return nil, err
	}
	var login struct{ Name string }
	if err := m.To.call(ctx, http.MethodGet, "whoami", nil, &login); err != nil {
		return nil, fmt.Errorf("reaching Warren's HTTP API: %w", err)
	}
	p := &Plan{From: m.From.Name, To: m.To.Name, login: login.Name, resolved: source.resolved}
	hadLogin, hadGuest := source.exported.dropUser(p.login), source.exported.dropUser(auth.Guest)
	if p.file, err = json.Marshal(source.exported); err != nil {
		return nil, err
	}
	if err := m.To.call(ctx, http.MethodPost, "definitions-preview", p.file, &p.Definitions); err != nil {
		return nil, fmt.Errorf("the destination would refuse the definitions: %w", err)
	}
	if hadLogin {
		p.omit("user", "", p.login, "it is the login of this migration, and keeps the password and permissions that it has in Warren")
	}
	if hadGuest {
		p.omit("user", "", auth.Guest, "Warren lets no other machine log in as guest: give its applications another user")
	}
	if err := m.chooseQueues(ctx, p, source); err != nil {
		return nil, err
	}
	return p, m.countLeft(ctx, p.Queues, func(q *Queue, ready int64) { q.AtStart, q.Left = ready, ready })
}

func (p *Plan) omit(kind, vhost, name, reason string) {
	p.Definitions.Omitted = append(p.Definitions.Omitted, definitions.Omission{Kind: kind, VHost: vhost, Name: name, Reason: reason})
}

func (m *Migration) chooseQueues(ctx context.Context, p *Plan, source *survey) error {
	carried := map[queueID]bool{}
	for _, q := range source.resolved.Queues {
		carried[queueID{q.VHost, q.Name}] = true
	}
	for _, q := range source.queues {
		if reason := q.whyItStays(carried[queueID{q.VHost, q.Name}]); reason == "" {
			p.Queues = append(p.Queues, newQueue(q))
		} else if q.Ready > 0 || !q.temporary() {
			p.omit(messagesKind, q.VHost, q.Name, reason)
		}
	}
	slices.SortFunc(p.Queues, byName)
	if source.file.ProductName == definitions.Product && len(p.Queues) > 0 {
		return m.checkDistinct(ctx, p.Queues[0].VHost)
	}
	return nil
}

// temporary says that the queue lasts only as long as its client.
func (q *listed) temporary() bool { return q.Exclusive || q.AutoDelete }

func (q *listed) whyItStays(carried bool) string {
	switch {
	case q.Exclusive:
		return "the queue is exclusive to one connection"
	case q.AutoDelete:
		return "the queue is auto-delete, so the source could delete it, with its messages, as the migration disconnects"
	case !carried:
		return "the queue itself is not carried over"
	default:
		return ""
	}
}

// checkDistinct refuses to move a broker into itself, which would never end.
func (m *Migration) checkDistinct(ctx context.Context, vhost string) error {
	var same bool
	// Any failure means that the destination lacks the virtual host or the source the queue, so they differ.
	_ = m.To.withChannel(ctx, vhost, func(to *amqp.Channel) error {
		probe, err := to.QueueDeclare("", false, false, true, false, nil)
		if err != nil {
			return err
		}
		return m.From.withChannel(ctx, vhost, func(from *amqp.Channel) error {
			_, err := from.QueueDeclarePassive(probe.Name, false, false, false, false, nil)
			same = hasCode(err, amqp.ResourceLocked)
			return err
		})
	})
	if same {
		return errors.New("the source and the destination are the same broker")
	}
	return nil
}

func hasCode(err error, code int) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && answer.Code == code
}

// Import gives the destination the definitions, as one atomic change, and its login the use of their virtual hosts.
func (m *Migration) Import(ctx context.Context, p *Plan) error {
	if err := m.To.call(ctx, http.MethodPost, "definitions", p.file, nil); err != nil {
		return err
	}
	return m.prepare(ctx, p, p.Queues)
}

// prepare lets the login use the queues' virtual hosts at the destination, and counts what they hold there.
func (m *Migration) prepare(ctx context.Context, p *Plan, queues []*Queue) error {
	for vhost := range byVHost(queues) {
		if err := m.To.withChannel(ctx, vhost, func(*amqp.Channel) error { return nil }); !hasCode(err, amqp.NotAllowed) {
			continue
		}
		path := "permissions/" + url.PathEscape(vhost) + "/" + url.PathEscape(p.login)
		if err := m.To.call(ctx, http.MethodPut, path, []byte(`{"configure": ".*", "write": ".*", "read": ".*"}`), nil); err != nil {
			return err
		}
	}
	return count(ctx, m.To, queues, func(q *Queue, ready int64) { q.Before = ready })
}
