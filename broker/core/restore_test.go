package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/topology"
)

// metadataLog is a log that keeps its metadata, for the next broker to restore.
type metadataLog struct {
	*heldlog.Log
	unit  *journal.Batch
	start int

	mu       sync.Mutex
	metadata map[string]string
}

func (l *metadataLog) Begin() *journal.Batch {
	unit := l.Log.Begin()
	l.unit, l.start = unit, len(unit.Data)
	return unit
}

func (l *metadataLog) End() journal.Ticket {
	l.mu.Lock()
	var d journal.Decoder
	for d.Reset(l.unit.Data[l.start:]); d.Next(); {
		switch d.Kind {
		case journal.KindSet:
			l.metadata[string(d.Key)] = string(d.Value)
		case journal.KindUnset:
			delete(l.metadata, string(d.Key))
		}
	}
	l.mu.Unlock()
	return l.Log.End()
}

func (l *metadataLog) Metadata(visit func(string, []byte)) {
	for key, value := range l.stored() {
		visit(key, []byte(value))
	}
}

func (l *metadataLog) stored() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.metadata)
}

// restored is a broker that was opened on some metadata, with a session that may do everything.
type restored struct {
	fixture
	metadata *metadataLog
}

func restoreFrom(t *testing.T, level journal.Level, metadata map[string]string) restored {
	t.Helper()
	log := &metadataLog{Log: heldlog.NewAtLevel(t, level), metadata: metadata}
	b := must(Open(Config{Log: log, Scratch: heldlog.NewScratch(t), MemoryLimit: 64 << 20}))
	t.Cleanup(func() {
		if !chans.Closed(b.closed) {
			b.Close()
		}
	})
	return restored{fixture{Session: must(b.Connect(operatorOf(b), DefaultVHost, nil)), t: t, log: log.Log}, log}
}

func operatorOf(b *Broker) *Login {
	return &Login{Identity: auth.Identity{Name: control.OperatorUser, Operator: true, Configured: true}, broker: b}
}

func newRestored(t *testing.T) restored { return restoreFrom(t, journal.MaxLevel, map[string]string{}) }

func (r restored) restart() restored { return restoreFrom(r.t, r.log.Level(), r.metadata.stored()) }

func (r restored) try(apply func(c *Change) error) error {
	_, err := r.login.Change(apply)
	return err
}

func (r restored) change(apply func(c *Change) error) {
	r.t.Helper()
	if err := r.try(apply); err != nil {
		r.t.Fatal(err)
	}
}

func putPolicy(name, pattern string, definition ...wire.Field) func(c *Change) error {
	return func(c *Change) error {
		_, err := c.PutPolicy(topology.Policy{VHost: DefaultVHost, Name: name, Pattern: pattern, Definition: definition}, "")
		return err
	}
}

func (r restored) hasSettings(queue, want string) {
	r.t.Helper()
	info, found := r.broker.Queue(DefaultVHost, queue)
	var got []string
	for _, value := range info.Effective() {
		got = append(got, value.Setting.Key+"="+value.String())
	}
	if !found || strings.Join(got, " ") != want {
		r.t.Errorf("queue %s (found: %t) has %q, want %q", queue, found, got, want)
	}
}

func refusedWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(wire.AsError(err).Detail, want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

// firstRelease is an object as the first release stored it.
func firstRelease(name string, arguments, fromPolicy wire.Table, more string) string {
	encode := func(t wire.Table) []byte { return must(json.Marshal([]byte(t.Raw()))) }
	if fromPolicy != nil {
		more += fmt.Sprintf(`,"policy":"dlx","policyArguments":%s`, encode(fromPolicy))
	}
	return fmt.Sprintf(`{"vhost":"/","name":%q,"arguments":%s%s}`, name, encode(arguments), more)
}

func TestRestoreNeverFailsOnAStoredValue(t *testing.T) {
	inert := wire.Table{text("x-delayed-retry-jitter", "junk"), number("x-delayed-retry-multiplier", 2)}
	delayed := wire.Table{text("x-delayed-type", "fanout"), number("x-max-length", 0)}
	r := restoreFrom(t, journal.MaxLevel, map[string]string{
		"vhost//":    `{"name":"/"}`,
		"user/bad":   `{"name":7`,
		"queue/1":    firstRelease("inert", inert, nil, ""),
		"queue/2":    firstRelease("junk", wire.Table{text("x-max-length", "many"), text("x-overflow", "explode"), number("x-message-ttl", 5)}, nil, ""),
		"queue/3":    "not JSON",
		"queue/4":    firstRelease("inert", nil, nil, ""),
		"exchange/5": firstRelease("later", delayed, nil, `,"type":"x-delayed-message"`),
		"exchange/6": firstRelease("odd", nil, nil, `,"type":"x-unheard-of"`),
		"binding/7":  `{"vhost":"/","source":"odd","destination":"inert","key":""}`,
		"binding/8":  `{"vhost":"/","source":"amq.match","destination":"inert","key":"","arguments":"B3gtbWF0Y2hTAAAAAT8="}`,
		"policy/p":   `{"vhost":"/","name":"p","pattern":"(","definition":"AQ=="}`,
		"future/1":   "?",
	})
	r.hasSettings("junk", "message-ttl=5")
	r.hasSettings("inert", "")
	// The application goes on declaring what it always has, and a rewrite keeps the level.
	must(r.DeclareQueue(QueueSpec{Name: "inert", Durable: true, Arguments: inert}))
	must(r.DeclareExchange(ExchangeSpec{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: delayed}))
	r.change(func(c *Change) error {
		c.saveQueue(must(c.VHost(DefaultVHost)).queues["inert"], "")
		return nil
	})
	r = r.restart()
	r.hasSettings("inert", "")
	if x, _ := r.broker.Exchange(DefaultVHost, "later"); x.Type == "" || len(x.Effective()) > 0 {
		t.Errorf("the exchange is %+v, with %v", x.ExchangeSpec, x.Effective())
	}
	r.declare("new", "", inert[1])
	r.restart().hasSettings("new", "delayed-retry-multiplier=2")
}

func TestLevelOneRefusesWhatTheFirstReleaseWouldMisread(t *testing.T) {
	r := restoreFrom(t, journal.Level1, map[string]string{})
	before := r.metadata.stored()
	one := topology.Limits{Connections: new(int64(1))}
	user := func(u auth.User) func(*Change) error {
		return func(c *Change) (err error) {
			u.Name = "u"
			_, err = c.PutUser(u)
			return err
		}
	}
	queue := func(arguments ...wire.Field) func(*Change) error {
		return func(c *Change) (err error) {
			_, err = c.DeclareQueue(must(c.VHost("/")), QueueSpec{Name: "q", Durable: true, Arguments: arguments})
			return err
		}
	}
	features := map[string]func(*Change) error{
		"policy":                putPolicy("p", "", number("max-length", 1)),
		"vhost":                 func(c *Change) error { return c.ConfigureVHost("/", topology.VHostSettings{Limits: one}) },
		"tenant":                func(c *Change) error { return c.PutTenant(control.Tenant{Name: "t", Limits: one}) },
		"user's limit":          user(auth.User{Limits: one}),
		"topic permission":      user(auth.User{TopicPermissions: []control.TopicPermission{{VHost: "/", Exchange: "x"}}}),
		"subscriber permission": user(auth.User{Permissions: []control.Permission{{VHost: "/", Subscriber: "t"}}}),
		"argument":              queue(number("x-delayed-retry-jitter", 1)),
		"subscriber queue":      queue(text(control.ManagedBy, "Queue/t/q"), text(control.Subscriber, "t"), number("x-max-length-bytes", 1)),
	}
	for name, feature := range features {
		err := r.try(feature)
		if _, waits := errors.AsType[*journal.LevelError](err); !waits || wire.AsError(err).Code != wire.PreconditionFailed {
			t.Errorf("%s: %v", name, err)
		}
	}
	if after := r.metadata.stored(); !maps.Equal(before, after) || len(r.broker.Tenants()) > 0 {
		t.Errorf("something stayed: %v, %v", after, r.broker.Tenants())
	}
	r.declare("plain", "")
	for key, value := range r.metadata.stored() {
		if strings.HasPrefix(key, queuePrefix) && value != `{"vhost":"/","name":"plain"}` {
			t.Errorf("stored %s", value)
		}
	}
	r.log.RaiseLevel(journal.Level2)
	for name, feature := range features {
		must(r.DeleteQueue("q", false, false))
		if err := r.try(feature); err != nil {
			t.Errorf("%s at level 2: %v", name, err)
		}
	}
}

func TestImportedPoliciesBecomeLiveOnes(t *testing.T) {
	toDLX := wire.Table{text("x-dead-letter-exchange", "dlx")}
	r := restoreFrom(t, journal.Level1, map[string]string{
		"queue/1":    firstRelease("a.1", nil, toDLX, ""),
		"queue/2":    firstRelease("b", wire.Table{number("x-max-length", 9)}, toDLX.With("x-max-length", wire.Int(5)).With("x-delivery-limit", wire.Int(3)), ""),
		"queue/3":    firstRelease("ax1", nil, nil, ""),
		"exchange/4": firstRelease("x", nil, wire.Table{text("alternate-exchange", "amq.fanout")}, `,"type":"direct"`),
	})
	check := func(r restored) {
		t.Helper()
		r.hasSettings("a.1", "dead-letter-exchange=dlx")
		r.hasSettings("b", "dead-letter-exchange=dlx max-length=5 delivery-limit=3")
		r.hasSettings("ax1", "")
		if x, _ := r.broker.Exchange(DefaultVHost, "x"); x.Alternate == nil || len(r.broker.Policies(DefaultVHost)) != 3 {
			t.Errorf("alternate %v, policies %v", x.Alternate, r.broker.Policies(DefaultVHost))
		}
	}
	check(r)
	r.change(func(c *Change) error {
		c.saveQueue(must(c.VHost(DefaultVHost)).queues["b"], "")
		return nil
	})
	if stored := fmt.Sprint(r.metadata.stored()); strings.Count(stored, "policyArguments") != 3 || strings.Contains(stored, policyPrefix) {
		t.Fatalf("the first release could not come back to %s", stored)
	}
	r = r.restart()
	check(r)
	r.log.RaiseLevel(journal.Level2)
	poll.Until(t, "the migration", func() bool { return r.metadata.stored()[migratedKey] != "" })
	r = r.restart()
	check(r)
	for _, p := range r.broker.Policies(DefaultVHost) {
		r.change(func(c *Change) error { return c.DeletePolicy(p.VHost, p.Name, false) })
	}
	r.restart().hasSettings("b", "max-length=9")
}

// BenchmarkRestore is the topology's part in a change of leader.
func BenchmarkRestore(b *testing.B) {
	metadata := map[string]string{"policy/p": `{"vhost":"/","name":"p","pattern":"^orders","definition":"Cm1heC1sZW5ndGhsAAAAAAAAAAk="}`}
	for i := range 100_000 {
		metadata[idKey(queuePrefix, uint64(i+1))] = firstRelease(fmt.Sprint("orders-", i), wire.Table{text("x-queue-type", "quorum")}, nil, `,"level":2`)
	}
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		config := Config{Log: &metadataLog{Log: heldlog.New(b), metadata: metadata}, Scratch: heldlog.NewScratch(b)}
		b.StartTimer()
		broker := must(Open(config))
		b.StopTimer()
		broker.Close()
		b.StartTimer()
	}
}
