package core

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/topology"
)

func TestADryRunSaysWhatWouldBeDiscardedAndChangesNothing(t *testing.T) {
	r := newRestored(t)
	for _, name := range []string{"q", "safe", "saved"} {
		r.declare(name, "", map[string]wire.Table{
			"safe":  {text("x-overflow", "reject-publish")},
			"saved": {text("x-dead-letter-exchange", ""), text("x-dead-letter-routing-key", "elsewhere")},
		}[name]...)
		r.publish("", name, persistent, "1", "2", "3")
	}
	r.declare("elsewhere", "")
	before := r.metadata.stored()
	discards := func(definition wire.Field) (discards []Discard) {
		r.change(func(c *Change) error {
			c.DryRun = true
			err := putPolicy("p", "^(q|sa)", definition)(c)
			discards = c.Discards()
			return err
		})
		if unlocked := must(r.login.PolicyDiscards(putPolicy("p", "^(q|sa)", definition))); !slices.Equal(unlocked, discards) {
			t.Errorf("with no lock held, found %v in place of %v", unlocked, discards)
		}
		return discards
	}
	for _, c := range []struct {
		definition wire.Field
		want       string
	}{
		{number("max-length", 1), "[{/ q 2}]"},
		{number("max-length", 3), "[]"},
		{number("max-length-bytes", 2), "[{/ q 1}]"},
		{number("message-ttl", 3_600_000), "[]"},
		{number("message-ttl", 0), "[{/ q 3} {/ safe 3}]"},
		{number("expires", 3_600_000), "[{/ q 3} {/ safe 3} {/ saved 3}]"},
	} {
		if got := fmt.Sprint(discards(c.definition)); got != c.want {
			t.Errorf("%s %s would discard %s, want %s", c.definition.Name, c.definition.Value, got, c.want)
		}
	}
	q := r.vhost.queues["q"]
	q.with(func(*operation) { q.state.Evict() })
	if got := discards(number("message-ttl", 3_600_000)); len(got) > 0 {
		t.Errorf("an idle queue forgot that its messages are new: %v", got)
	}

	refusedWith(t, r.try(func(c *Change) error {
		c.KeepMessages = true
		return putPolicy("p", "^q", number("max-length", 1))(c)
	}), "discard 2 messages from queue 'q'")
	keep := wire.Field{Name: control.KeepMessages, Value: wire.Bool(true)}
	_, err := r.DeclareQueue(QueueSpec{Name: "q", Durable: true, Arguments: wire.Table{text(control.ManagedBy, "Queue/a/q"), keep, number("x-max-length", 0)}})
	refusedWith(t, err, "discard 3 messages from queue 'q'")
	if !maps.Equal(before, r.metadata.stored()) || len(r.broker.Policies(DefaultVHost)) > 0 || len(r.broker.governed) > 0 {
		t.Error("something stayed")
	}
	r.hasSettings("q", "")
	r.drain("q", "1", "2", "3")
}

func TestNobodyLocksOutTheLastAdministrator(t *testing.T) {
	r := newRestored(t)
	edit := func(name string, edit func(u *auth.User)) func(c *Change) error {
		return func(c *Change) error {
			u, _ := c.User(name)
			edit(&u)
			_, err := c.PutUser(u)
			return err
		}
	}
	deleteGuest := func(c *Change) error { return c.DeleteUser(auth.Guest) }
	for _, lockOut := range []func(*Change) error{
		deleteGuest, edit(auth.Guest, func(u *auth.User) { u.Tags = nil }), edit(auth.Guest, func(u *auth.User) { u.SetPassword("") }),
	} {
		refusedWith(t, r.try(lockOut), "last administrator")
	}
	token := must(r.broker.AuthenticateFrom("", auth.Guest, auth.Guest, true)).IssueToken(true)
	r.change(edit(auth.Guest, func(u *auth.User) { u.Permissions = nil }))
	if resumed, _ := r.broker.TokenLogin(token); resumed == nil {
		t.Error("a change of permissions ended the login")
	}
	guest, _ := r.broker.User(auth.Guest)
	r.change(func(c *Change) error {
		if err := deleteGuest(c); err != nil {
			return err
		}
		return edit(auth.Guest, func(u *auth.User) { *u = guest })(c)
	})
	if resumed, _ := r.broker.TokenLogin(token); resumed != nil {
		t.Error("a login outlived its user")
	}
}

func TestAReportHoldsOnlyWhatChanged(t *testing.T) {
	r := newRestored(t)
	for i := range 1000 {
		r.declare(fmt.Sprint("q", i), "")
	}
	last := must(r.broker.Report(control.ReportRequest{}))
	next := func(want string) {
		t.Helper()
		last = must(r.broker.Report(control.ReportRequest{Epoch: last.Epoch, Since: last.Revision}))
		var got []string
		for _, object := range last.Objects {
			if object.Kind != control.KindVirtualHost { // whose storage is measured in the background
				got = append(got, fmt.Sprint(object.Name, object.Governed))
			}
		}
		slices.Sort(got)
		if last.Full || fmt.Sprint(got, last.Gone) != want {
			t.Errorf("reported %v and gone %v (full: %t), want %s", got, last.Gone, last.Full, want)
		}
	}
	// An idle queue is not even looked at.
	idle := r.vhost.queues["q0"]
	idle.mu.Lock()
	next("[] []")
	r.publish("", "q1", persistent, "a")
	r.publish("", "q1", persistent, "b")
	must(r.DeleteQueue("q2", false, false))
	next("[q1<nil>] [{queue / q2}]")
	idle.mu.Unlock()
	r.change(putPolicy("p", "^q(3|4)$", number("max-length", 1)))
	next("[p&{2 0} q3<nil> q4<nil>] []")
	must(r.DeleteQueue("q3", false, false))
	next("[p&{1 0}] [{queue / q3}]")

	stale := last
	r.publish("", "q1", persistent, "c")
	for range maxRevisions + 1 {
		must(r.broker.Report(control.ReportRequest{Epoch: last.Epoch, Since: ^uint64(0)}))
	}
	if !must(r.broker.Report(control.ReportRequest{Epoch: stale.Epoch, Since: stale.Revision})).Full {
		t.Error("a caller who missed a change that is forgotten got no full report")
	}
}

func TestUseOfAVirtualHostNeedsNoLockThatChangesElsewhereHold(t *testing.T) {
	r := newRestored(t)
	r.declare("q", "amq.direct")
	r.change(func(c *Change) error {
		must(c.PutVHost("other", ""))
		// All this would deadlock if it took the lock of changes, or that of its virtual host for writing.
		r.vhost.mu.RLock()
		defer r.vhost.mu.RUnlock()
		r.declare("q", "amq.direct")
		must(r.DeclareExchange(ExchangeSpec{Name: "amq.direct", Type: "direct", Durable: true}))
		r.publish("amq.direct", "q", persistent, "a")
		r.drain("q", "a")
		return nil
	})
}

func TestTopologyIsChargedAndOnlyTheHeaviestIsRefused(t *testing.T) {
	r := newRestored(t)
	r.change(putPolicy("p", "", number("max-length", 1)))
	state := func() int64 { return r.broker.budget.Used(budget.State) }
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, heapBefore := state(), heap()
	r.change(func(c *Change) error {
		must(c.PutVHost("greedy", ""))
		return c.ConfigureVHost("greedy", topology.VHostSettings{Tenant: "t"})
	})
	greedy := must(r.broker.Connect(r.login, "greedy", nil))
	var err error
	count := 0
	for ; err == nil && count < 100_000; count++ {
		name := fmt.Sprint("a-queue-with-a-usual-name-", count)
		if _, err = greedy.DeclareQueue(QueueSpec{Name: name, Arguments: wire.Table{number("x-message-ttl", 1)}}); err == nil {
			err = greedy.Bind(BindingSpec{Source: "amq.topic", Destination: name, Key: name + ".#"})
		}
	}
	refusedWith(t, err, "low on memory")
	if charged, taken := state()-before, heap()-heapBefore; charged < taken || charged > 2*taken {
		t.Errorf("%d queues were charged %d bytes each, and take %d", count, charged/int64(count), taken/int64(count))
	}
	r.declare("modest", "amq.topic")
	if alarm := greedy.Account().Alarm(); alarm != nil {
		t.Errorf("topology alone has blocked publishers: %v", alarm)
	}
	must(r.DeleteQueue("modest", false, false))
	r.change(func(c *Change) error { return c.DeleteVHost("greedy", false) })
	if state() != before || len(r.broker.Tenants()) > 0 || len(r.broker.VHosts()) != 1 {
		t.Errorf("%d bytes stay charged, with tenants %v", state()-before, r.broker.Tenants())
	}
}

func TestASubscribersConnectionIsNotChargedToTheOwner(t *testing.T) {
	r := newRestored(t)
	r.change(func(c *Change) error {
		_, err := c.PutUser(auth.User{Name: "billing", Permissions: []control.Permission{{VHost: DefaultVHost, Read: ".*", Subscriber: "billing"}}})
		return err
	})
	for range 2 {
		s := must(r.broker.Connect(must(r.broker.AuthenticateVouched("billing", true)), DefaultVHost, nil))
		if s.Account() == nil || s.Account() == r.Account() {
			t.Error("the owner pays")
		}
		s.Close()
		r.declare("audit", "", text(control.ManagedBy, "Queue/billing/audit"), text(control.Subscriber, "billing"), number("x-max-length-bytes", 1))
	}
}

// BenchmarkPolicy puts a policy over 100,000 queues, and reports the longest that a client of theirs waited.
func BenchmarkPolicy(b *testing.B) {
	broker := must(Open(Config{Log: heldlog.New(b), Scratch: heldlog.NewScratch(b)}))
	defer broker.Close()
	s := must(broker.Connect(operatorOf(broker), DefaultVHost, nil))
	for i := range 100_000 {
		must(s.DeclareQueue(QueueSpec{Name: fmt.Sprint("orders-", i), Durable: true}))
	}
	done, longest := make(chan struct{}), make(chan time.Duration)
	go func() {
		var most time.Duration
		for ; !chans.Closed(done); time.Sleep(time.Millisecond) {
			start := time.Now()
			must(s.CheckQueue("orders-1"))
			most = max(most, time.Since(start))
		}
		longest <- most
	}()
	for limit := int64(1); b.Loop(); limit++ {
		put := putPolicy("p", "^orders", number("max-length", limit))
		must(s.login.PolicyDiscards(put))
		must(broker.Change(put))
	}
	close(done)
	b.ReportMetric(float64((<-longest).Microseconds())/1000, "ms-longest-wait")
}
