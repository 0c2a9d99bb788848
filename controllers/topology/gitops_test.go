package topology_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
	"github.com/warren-mq/warren/hack/toolbox"
)

func TestFlux(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	flux := ssa.NewResourceManager(api, polling.NewStatusPoller(api, api.RESTMapper(), polling.Options{}), ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	wait := ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: 2 * patience, FailFast: true}
	git := map[string]string{
		"Broker/main":      "",
		"VirtualHost/shop": "limits: {storage: 1024Mi, queues: 10}, sharedWith: [{namespaceSelector: {}, exchanges: [orders]}]",
		"Policy/retries":   "vhost: shop, retry: {minDelay: 60s, maxDelay: 60m, multiplier: 1.5}, singleActiveConsumer: false",
		"User/shop":        "tags: [management], permissions: [{vhost: shop, configure: '', read: '.*', write: '.*'}]",
		"Exchange/orders":  "vhost: shop, type: headers, internal: false",
		"Queue/orders":     "vhost: shop, type: classic, messageTTL: 90m, maxBytes: 1024Mi, singleActiveConsumer: false, arguments: {x-note: 1.5}",
		"Binding/orders":   "vhost: shop, source: orders, destination: orders, routingKey: ''",
	}
	// sync applies what is in Git, and checks that only the named resource needed that action.
	sync := func(force bool, only string, action ssa.Action) error {
		t.Helper()
		var objects []*unstructured.Unstructured
		for name, fields := range git {
			objects = append(objects, s.manifest(name, fields))
		}
		flux.SetOwnerLabels(objects, "shop", "flux-system")
		options := ssa.DefaultApplyOptions()
		options.Force, options.WaitInterval = force, wait.Interval
		changes, err := flux.ApplyAllStaged(t.Context(), objects, options)
		if err != nil {
			return err
		}
		for _, change := range changes.Entries {
			want := ssa.UnchangedAction
			if only == "" || only == change.ObjMetadata.GroupKind.Kind+"/"+change.ObjMetadata.Name {
				want = action
			}
			s.Must(differ(change.Subject, change.Action, want))
		}
		return flux.Wait(objects, wait)
	}

	s.Must(sync(false, "", ssa.CreatedAction))
	// Healthy means usable, with no further wait.
	conn, err := s.connect(s.uri("shop-user"), "")
	s.Must(err)
	app := app{conn: conn, s: s}.another()
	app.publish("orders", "", "a")
	s.Must(sync(false, "", ssa.UnchangedAction))

	git["Queue/orders"] = "vhost: shop, type: classic, maxLength: 10"
	s.Must(sync(false, "Queue/orders", ssa.ConfiguredAction))

	git["Queue/orders"] = "vhost: shop, type: quorum"
	if sync(false, "", ssa.UnchangedAction) == nil {
		t.Fatal("a queue's type was edited")
	}
	s.Must(sync(true, "Queue/orders", ssa.CreatedAction))
	app.publish("orders", "", "b")

	pruned := []*unstructured.Unstructured{s.blank("Queue/orders"), s.blank("Exchange/orders"), s.blank("Binding/orders")}
	_, err = flux.DeleteAll(t.Context(), pruned, ssa.DefaultDeleteOptions())
	s.Must(errors.Join(err, flux.WaitForTermination(pruned, wait)))
	s.admin("shop").awaitOwner(control.KindExchange, "orders", absent)
	app.expect("orders", "a", "b")
}

func TestHealthInEachState(t *testing.T) {
	s := newSpace(t)
	kinds := map[string]string{
		"VirtualHost/a": "", "User/a": "", "Exchange/a": "", "Queue/a": "", "Binding/a": "source: a, destination: a", "Policy/a": "name: a, maxLength: 1",
	}
	expect := func(name string, flux kstatus.Status, argo string) {
		t.Helper()
		object, err := s.get(name)
		s.Must(err)
		result, err := kstatus.Compute(object)
		s.Must(err)
		s.Must(errors.Join(differ(name+" to kstatus", result.Status, flux), differ(name+" to Argo CD", s.argoHealth(object), argo)))
	}

	s.restartOperator(func() {
		for name, fields := range kinds {
			s.apply(name, fields)
			expect(name, kstatus.InProgressStatus, "Progressing")
		}
	})
	for name := range kinds {
		s.awaitWaiting(name, topology.ReasonBrokerNotFound)
		expect(name, kstatus.InProgressStatus, "Progressing")
	}
	s.ready("Broker/main", "")
	expect("Broker/main", kstatus.CurrentStatus, "Healthy")
	for name, fields := range kinds {
		s.awaitReady(name)
		expect(name, kstatus.CurrentStatus, "Healthy")
		if fields == "" {
			fields = "name: a"
		}
		s.apply(name+"-again", fields)
		s.awaitStalled(name+"-again", topology.ReasonConflict)
		expect(name+"-again", kstatus.FailedStatus, "Degraded")
	}

	// An edit that the operator has not seen is neither as healthy nor as failed as the last.
	s.restartOperator(func() {
		s.apply("Queue/a", "maxLength: 1")
		s.apply("Queue/a-again", "name: a, maxLength: 1")
		expect("Queue/a", kstatus.InProgressStatus, "Progressing")
		expect("Queue/a-again", kstatus.InProgressStatus, "Progressing")
	})
}

// argoHealth runs the shipped check as Argo CD does: with obj set, and only the base and table libraries.
func (s *space) argoHealth(object *unstructured.Unstructured) string {
	s.Helper()
	data, err := os.ReadFile(toolbox.Root("config", "argocd", "argocd-cm.yaml"))
	s.Must(err)
	var settings corev1.ConfigMap
	s.Must(yaml.UnmarshalStrict(data, &settings))

	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	lua.OpenTable(state)
	state.SetGlobal("obj", toLua(state, object.Object))
	s.Must(state.DoString(settings.Data["resource.customizations.health.messaging.warren.dev_"+object.GetKind()]))
	health := state.CheckTable(-1)
	s.Must(differ("type of the message", health.RawGetString("message").Type(), lua.LTString))
	return health.RawGetString("status").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}
