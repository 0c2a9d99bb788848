package topology_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the random topology")
	steps = flag.Int("steps", 300, "number of changes to the random topology")
)

// wish is a resource as the test last applied it.
type wish struct {
	// object is "kind vhost name", or for a Binding "binding vhost source destination key".
	object string
	// needs are the objects without which it cannot exist.
	needs []string
	// maxLength is a Queue's, by which the test tells whose settings are in force.
	maxLength int
}

// chaos changes a topology at random. Names are few, so that resources often collide.
type chaos struct {
	*space
	random *rand.Rand
	wishes map[string]wish
	// confirmed are the messages that the broker took, by queue object.
	confirmed map[string][]string
	adminURI  string
}

func TestRandomTopologyConverges(t *testing.T) {
	t.Logf("repeat with -seed %d -steps %d", *seed, *steps)
	c := &chaos{space: newSpace(t), random: rand.New(rand.NewPCG(*seed, 0)), wishes: map[string]wish{}, confirmed: map[string][]string{}}
	c.ready("Broker/main", "")
	c.adminURI = c.uri("main-default-user")
	for step := 1; step <= *steps; step++ {
		switch n := c.random.IntN(10); {
		case step%100 == 30:
			c.restartOperator(func() {})
		case step%100 == 60:
			c.Must(cluster.Signal(c.Namespace, "main-0", syscall.SIGKILL))
		case step%50 == 0:
			c.Eventually(c.compare)
		case n < 6:
			c.applyOne()
		case n < 8:
			c.deleteOne()
		default:
			c.publishOne(step)
		}
	}
	c.Eventually(c.compare)

	if len(c.confirmed) == 0 {
		t.Fatal("no message was confirmed")
	}
	for object, sent := range c.confirmed {
		parts := strings.Fields(object)
		got := c.admin(parts[1]).drain(parts[2])
		if lost := slices.DeleteFunc(sent, func(body string) bool { return slices.Contains(got, body) }); len(lost) > 0 {
			t.Errorf("%s lost %v", object, lost)
		}
	}
	for name, w := range c.wishes {
		if status, _ := c.status(name); w.maxLength > 0 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
			c.checkLimit(w)
		}
	}
}

func (c *chaos) pick(choices ...string) string { return choices[c.random.IntN(len(choices))] }

func (c *chaos) applyOne() {
	kind, i := c.pick("Queue", "Queue", "Binding", "Binding", "Binding", "Exchange", "Exchange", "VirtualHost"), c.random.IntN(6)
	// Identity follows from the number, since it cannot be edited. Numbers 4 and 5 collide with 0 and 1.
	vhost, number := []string{"/", "shop"}[i%2], i%4/2
	w := wish{needs: []string{"vhost  " + vhost}}
	var fields string
	switch kind {
	case "VirtualHost":
		i, fields, w = i%2, "name: shop", wish{object: "vhost  shop"}
	case "Exchange":
		w.object = fmt.Sprintf("exchange %s x%d", vhost, number)
		fields = fmt.Sprintf("vhost: %s, name: x%d, alternateExchange: %s", vhost, number, c.pick("''", "spare"))
	case "Queue":
		w.object, w.maxLength = fmt.Sprintf("queue %s q%d", vhost, number), 10+c.random.IntN(20)
		fields = fmt.Sprintf("vhost: %s, name: q%d, maxLength: %d", vhost, number, w.maxLength)
	case "Binding":
		source, destination, key := c.pick("x0", "x1"), c.pick("q0", "q1"), c.pick("a", "b")
		w.object = strings.Join([]string{"binding", vhost, source, destination, key}, " ")
		w.needs = append(w.needs, "exchange "+vhost+" "+source, "queue "+vhost+" "+destination)
		fields = fmt.Sprintf("vhost: %s, source: %s, destination: %s, routingKey: %s", vhost, source, destination, key)
	}
	name := fmt.Sprint(kind, "/r", i)
	if _, wished := c.wishes[name]; !wished {
		c.awaitGone(name)
	}
	c.apply(name, fields)
	c.wishes[name] = w
}

func (c *chaos) deleteOne() {
	if len(c.wishes) > 0 {
		name := c.pick(slices.Sorted(maps.Keys(c.wishes))...)
		// With no precondition, the API server can overlook a finalizer that is added while it deletes.
		// The resource then vanishes, and its object is rightly released and not deleted.
		c.Eventually(func() error {
			resource := c.blank(name)
			c.Must(api.Get(c.Context(), client.ObjectKeyFromObject(resource), resource))
			return api.Delete(c.Context(), resource, client.Preconditions{ResourceVersion: new(resource.GetResourceVersion())})
		})
		delete(c.wishes, name)
	}
}

// publishOne may well fail: the broker may be down, and the queue absent or full.
func (c *chaos) publishOne(step int) {
	vhost, queue, body := c.pick("/", "shop"), c.pick("q0", "q1"), fmt.Sprint(step)
	conn, err := c.connect(c.adminURI, vhost)
	if err != nil {
		return
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil || channel.Confirm(false) != nil {
		return
	}
	returned := channel.NotifyReturn(make(chan amqp.Return, 1))
	confirmation, err := channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{Body: []byte(body)})
	if err == nil && confirmation.Wait() && len(returned) == 0 {
		object := "queue " + vhost + " " + queue
		c.confirmed[object] = append(c.confirmed[object], body)
	}
}

// compare says how the broker and the statuses differ from the manifests.
func (c *chaos) compare() error {
	app := c.admin("/")
	defer app.conn.Close()
	owners := map[string]string{}
	for _, o := range app.report() {
		object := fmt.Sprint(o.Kind, " ", o.VHost, " ", o.Name)
		if o.Route != nil {
			object = strings.Join([]string{"binding", o.VHost, o.Route.Source, o.Route.Destination, o.Route.RoutingKey}, " ")
		}
		owners[object] = o.ManagedBy
		if o.ManagedBy == released && o.Kind == control.KindExchange && strings.HasPrefix(o.Name, "x") {
			return fmt.Errorf("%s was left behind", object)
		}
	}

	var errs []error
	accounted := map[string]bool{released: true}
	for name, w := range c.wishes {
		reason := c.reason(name)
		switch owner := owners[w.object]; {
		case owner == c.mark(name):
			errs = append(errs, differ(name, reason, topology.ReasonApplied))
			accounted[w.object] = true
		case owner != released:
			errs = append(errs, differ(name, reason, topology.ReasonConflict))
		case !slices.ContainsFunc(w.needs, func(need string) bool { _, exists := owners[need]; return !exists }):
			errs = append(errs, fmt.Errorf("%s is %s, and nothing keeps it from %s", name, reason, w.object))
		case reason == topology.ReasonApplied || reason == "":
			errs = append(errs, fmt.Errorf("%s does not say what it waits for", name))
		}
	}
	for object, owner := range owners {
		name := strings.Replace(owner, "/"+c.Namespace, "", 1)
		// A Binding keeps its old route for as long as it cannot have the new one.
		if _, wished := c.wishes[name]; wished && strings.HasPrefix(name, "Binding") && c.reason(name) != topology.ReasonApplied {
			continue
		}
		if owner != released && !accounted[object] {
			errs = append(errs, fmt.Errorf("%s is marked %s, which does not name it", object, owner))
		}
	}
	return errors.Join(append(errs, c.leftovers())...)
}

func (c *chaos) reason(name string) string {
	status, generation := c.status(name)
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && status.ObservedGeneration == generation {
		return ready.Reason
	}
	return ""
}

func (c *chaos) leftovers() error {
	count := 0
	for _, kind := range []string{"VirtualHost", "Exchange", "Queue", "Binding"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		c.Must(api.List(c.Context(), list, client.InNamespace(c.Namespace)))
		count += len(list.Items)
	}
	return differ("resources", count, len(c.wishes))
}

func (c *chaos) checkLimit(w wish) {
	parts := strings.Fields(w.object)
	app, taken := c.admin(parts[1]), 0
	app.drain(parts[2])
	for range w.maxLength + 1 {
		ok, err := app.send("", parts[2], amqp.Publishing{})
		if c.Must(err); ok {
			taken++
		}
	}
	c.Must(differ("room in "+w.object, taken, w.maxLength))
}
