package protocol

import (
	"encoding/json"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/topology"
)

// policy reads a policy from RabbitMQ's JSON for it.
func (b *broker) policy(name, text string) topology.Policy {
	p := topology.Policy{VHost: b.vhost, Name: name, ApplyTo: topology.ToAll}
	check(b.t, json.Unmarshal([]byte(text), &p))
	return p
}

func (ch *channel) reject(queue string) {
	ch.t.Helper()
	check(ch.t, ch.get(queue).Reject(false))
}

func TestAPolicyGovernsWhatExistsAndWhatComesLater(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.bound("grave", "amq.fanout", "")
	ch.queue("celery.old", nil)
	ch.queue("other", nil)
	b.putPolicy(b.policy("dlx", `{"pattern": "^celery", "definition": {"dead-letter-exchange": "amq.fanout"}}`))
	ch.queue("celery.new", table{"x-queue-type": "quorum"})
	ch.queue("celery.old", nil) // a policy plays no part in a second declare
	for _, name := range []string{"other", "celery.old", "celery.new"} {
		ch.send(name, name)
		ch.reject(name)
		if name != "other" {
			ch.holds("grave", name)
		}
	}
}

func TestAPolicyActsOnABacklogAndEndsWithItsDeletion(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.queue("q", table{"x-max-length": 4})
	ch.send("q", "1", "2", "3")
	short := b.policy("short", `{"pattern": "", "definition": {"max-length": 2}}`)
	b.putPolicy(short)
	ch.holds("q", "2", "3")
	b.deletePolicy(short)
	ch.send("q", "1", "2", "3", "4", "5")
	ch.holds("q", "2", "3", "4", "5")
}

func TestOnePolicyAndOneOperatorPolicyCount(t *testing.T) {
	b := start(t)
	b.putPolicy(b.policy("low", `{"pattern": ".", "definition": {"max-length": 1}}`))
	b.putPolicy(b.policy("high", `{"pattern": "^high|^capped", "priority": 1, "definition": {"max-length": 3}}`))
	b.putPolicy(b.policy("not-classic", `{"pattern": ".", "priority": 2, "definition": {"delivery-limit": 1}}`))
	b.putPolicy(b.policy("cap", `{"pattern": "^capped", "operator": true, "apply-to": "queues", "definition": {"max-length": 2}}`))
	ch := b.channel()
	for name, want := range map[string][]string{"low": {"4"}, "high": {"2", "3", "4"}, "capped": {"3", "4"}} {
		ch.queue(name, nil)
		ch.send(name, "1", "2", "3", "4")
		ch.holds(name, want...)
	}
}

func TestAPolicyGivesAnExchangeAnAlternate(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.exchange("x", "direct", nil)
	ch.bound("lost", "amq.fanout", "")
	b.putPolicy(b.policy("ae", `{"pattern": "^x$", "apply-to": "exchanges", "definition": {"alternate-exchange": "amq.fanout"}}`))
	ch.route("x", "nowhere")
	ch.holds("lost", "nowhere")
}

func TestAVirtualHostHasADefaultQueueType(t *testing.T) {
	b := start(t)
	b.configureVHost(b.vhost, topology.VHostSettings{DefaultQueueType: topology.Quorum})
	ch := b.channel()
	ch.queue("q", nil)
	ch.queue("q", nil)
	ch.queue("q", table{"x-queue-type": "quorum"})
	ch.private()
	_ = ch.declare("q", table{"x-queue-type": "classic"})
	ch.closedWith(406, "inequivalent arg 'x-queue-type'…")
}

func TestWarrenKeepsClientsWorkingWhenTheDefaultTypeChanges(t *testing.T) {
	b := start(t)
	ch := b.channel()
	for _, queueType := range []topology.QueueType{topology.Classic, topology.Quorum, topology.Classic} {
		b.configureVHost(b.vhost, topology.VHostSettings{DefaultQueueType: queueType})
		ch.queue(string(queueType), nil)
		ch.queue("classic", nil)
	}
	ch.queue("quorum", nil)
	ch.queue("quorum", table{"x-queue-type": "quorum"})
}

func TestWarrenBoundsADelayedExchange(t *testing.T) {
	b := start(t)
	ch := b.channel()
	ch.exchange("later", "x-delayed-message", table{"x-delayed-type": "fanout", "x-max-length": 2})
	later := withHeaders("m", table{"x-delay": 3_600_000})
	ch.publish("later", "", later)
	ch.publish("later", "", later)
	equal(t, "the third's confirm", ch.offer("later", "", later), false)
}

func TestWarrenLetsManifestsDecideAndEnforcedPoliciesCap(t *testing.T) {
	w := startProcess(t)
	operator := asOperator(w.broker).channel()
	operator.queue("q", managed("Queue/shop/q", table{"x-message-ttl": 600_000}))
	put := func(p topology.Policy) error {
		return drop(call(operator.conn, control.PutPolicy, control.Policy{Policy: p, ManagedBy: "Policy/shop/" + p.Name}))
	}
	check(t, put(w.policy("fill", `{"definition": {"message-ttl": 1, "max-length": 5, "expires": 1}, "pattern": "^q$"}`)))
	everywhere := w.policy("cap", `{"definition": {"max-length": 1}, "operator": true, "apply-to": "queues"}`)
	everywhere.VHost = ""
	check(t, put(everywhere))
	if err := put(w.policy("fill", `{"definition": {"max-lenght": 5}}`)); err == nil {
		t.Error("a misspelt key was accepted")
	}

	w.killAndRestart()
	app := w.channel()
	app.send("q", "1")
	equal(t, "the second's confirm", app.offer("", "q", text("2")), false)
	equal(t, "the settings", reported(asOperator(w.broker), control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "q"}).Effective, &control.Effective{
		Policy: "fill", OperatorPolicy: "cap", Settings: []control.Setting{
			{Key: "message-ttl", Value: "600000", Source: topology.FromManifest},
			{Key: "max-length", Value: "1", Source: topology.FromOperatorPolicy},
			{Key: "overflow", Value: "reject-publish", Source: topology.FromManifest},
		},
	})
	equal(t, "what the cap governs", reported(app.conn, control.PolicyID("", "cap", true)).Governed, &control.Governed{Queues: 1})
	if _, err := call(app.conn, control.DeletePolicy, control.PolicyDeletion{Name: "cap", Operator: true}); err == nil {
		t.Error("an administrator deleted a managed policy")
	}

	app.queue("q2", nil)
	w.putPolicy(w.policy("expire", `{"definition": {"expires": 1}, "pattern": "^q2?$", "priority": 1}`))
	poll.Until(t, "q2 to expire", func() bool {
		return reported(app.conn, control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "q2"}).Name == ""
	})
	app.holds("q", "1")
}

// reported is an object of a full report, or empty.
func reported(c *connection, id control.ObjectID) control.Object {
	report, err := call(c, control.GetReport, control.ReportRequest{})
	check(c.b.t, err)
	for _, object := range report.Objects {
		if object.ObjectID == id {
			return object
		}
	}
	return control.Object{}
}

func TestWarrenLetsAUserRepeatWhatAManifestDeclared(t *testing.T) {
	w := startProcess(t)
	operator := asOperator(w.broker).channel()
	operator.exchange("x", "topic", managed("Exchange/shop/x", nil))
	operator.queue("q", managed("Queue/shop/q", nil))
	check(t, bindQueue("q", "x", "#", managed("Binding/shop/b", nil))(operator))
	operator.queue("unmanaged", nil)
	operator.queue("secret", managed("Queue/shop/secret", nil))

	dial := w.grant("app", "", "^x$", "^(q|unmanaged)$")
	ch := dial(w.broker).channel()
	ch.exchange("x", "topic", nil)
	ch.bound("q", "x", "#")
	for _, refused := range []action{declareQueue("new", nil), declareQueue("unmanaged", nil), declareQueue("secret", nil), bindQueue("q", "x", "other", nil)} {
		ch := dial(w.broker).channel()
		_ = refused(ch)
		ch.closedWith(403, "…")
	}
}
