package links_test

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

var key = types.NamespacedName{Name: "main"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startPool(t *testing.T) *links.Pool {
	pool := links.NewPool(nil)
	var running sync.WaitGroup
	running.Go(func() { _ = pool.Start(t.Context()) })
	t.Cleanup(running.Wait)
	return pool
}

// connect returns the outcome of the first dial.
func connect(t *testing.T, pool *links.Pool, target links.Target) (session *links.Session, err error) {
	t.Helper()
	pool.Drop(key)
	pool.Ensure(key, target)
	poll.Until(t, "the first dial ends", func() bool {
		session, err = pool.Session(key)
		return !errors.Is(err, links.ErrConnecting)
	})
	return session, err
}

func TestSessionFollowsTheBroker(t *testing.T) {
	broker, pool := testbroker.Start(t), startPool(t)
	var mu sync.Mutex
	var changed []control.ObjectID
	pool.Subscribe(func(e links.Event) {
		mu.Lock()
		defer mu.Unlock()
		for _, object := range e.Changed {
			changed = append(changed, object.ID)
		}
	})
	awaitChange := func(id control.ObjectID) {
		t.Helper()
		poll.Until(t, "there is news of "+id.Name, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return slices.Contains(changed, id)
		})
	}
	session, err := connect(t, pool, links.Target{URI: broker.URL()})
	must(t, err)

	orders := control.ObjectID{Kind: control.KindQueue, VHost: "/", Name: "orders"}
	_, err = broker.Channel(t).QueueDeclare(orders.Name, true, false, false, false, nil)
	must(t, err)
	awaitChange(orders)

	// What came and went between two polls is in no report.
	fleeting := control.ObjectID{Kind: control.KindBinding, VHost: "/", Name: "fleeting"}
	session.Expect(fleeting, "Binding/a/b")
	awaitChange(fleeting)

	_, err = links.Call(t.Context(), session, control.PutUser, control.User{Name: control.OperatorUser})
	if refusal := new(control.Error); !errors.As(err, &refusal) || refusal.Code != amqp.AccessRefused {
		t.Fatalf("got %v, want a refusal", err)
	}

	broker.Restart(t)
	poll.Until(t, "there is a new session", func() bool {
		next, err := pool.Session(key)
		if err != nil || next == session {
			return false
		}
		_, found := next.Lookup(orders)
		return found
	})
}

func TestCallsThatHangHoldUpNoMore(t *testing.T) {
	session, err := connect(t, startPool(t), links.Target{URI: testbroker.Start(t).URL()})
	must(t, err)
	var entered, left sync.WaitGroup
	answer := make(chan struct{})
	entered.Add(links.Concurrency)
	for range links.Concurrency {
		left.Go(func() {
			_ = session.OnChannel(t.Context(), "/", func(*amqp.Channel) error {
				entered.Done()
				<-answer
				return nil
			})
		})
	}
	entered.Wait()
	err = session.Refresh(t.Context())
	close(answer)
	left.Wait()
	if !errors.Is(err, links.ErrBusy) {
		t.Fatalf("got %v, want ErrBusy", err)
	}
	must(t, session.Refresh(t.Context()))
}

func TestFailuresAreWordedWithoutSecrets(t *testing.T) {
	broker, pool := testbroker.Start(t), startPool(t)
	for uri, want := range map[string]string{
		"amqp://guest:hunter2@" + broker.AMQP:            "refuses the login",
		"amqp://guest:guest@" + broker.AMQP + "/missing": "virtual host",
		"amqp://guest:hunter2%zz@" + broker.AMQP:         "not of the form",
	} {
		_, err := connect(t, pool, links.Target{URI: uri})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q in it", uri, err, want)
		}
	}
}

func TestTrust(t *testing.T) {
	// Each PEM is a certificate and then its authority. None names the address that is dialed.
	served, private, err := cert.GenerateSelfSignedCertKey("mq.example.com", nil, nil)
	must(t, err)
	renewed, _, err := cert.GenerateSelfSignedCertKey("mq.example.com", nil, nil)
	must(t, err)
	unrelated, _, err := cert.GenerateSelfSignedCertKey("other.example.com", nil, nil)
	must(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	must(t, errors.Join(os.WriteFile(certFile, served, 0o600), os.WriteFile(keyFile, private, 0o600)))
	broker := testbroker.Start(t, func(c *node.Config) { c.TLSCertFile, c.TLSKeyFile, c.AMQPSListen = certFile, keyFile, "127.0.0.1:0" })
	uri := url.URL{Scheme: "amqps", User: url.UserPassword("guest", "guest"), Host: broker.Addr(node.AMQPS)}

	pool := startPool(t)
	for name, c := range map[string]struct {
		certificate, ca []byte
		trusted         bool
	}{
		"the given certificate":             {served, nil, true},
		"its predecessor, by its authority": {renewed, served, true},
		"a stranger with the same name":     {renewed, renewed, false},
		"the authority's, for another name": {unrelated, served, false},
		"an external one for another name":  {nil, served, false},
	} {
		if _, err := connect(t, pool, links.Target{URI: uri.String(), Certificate: c.certificate, CA: c.ca}); (err == nil) != c.trusted {
			t.Errorf("%s: %v", name, err)
		}
	}
}
