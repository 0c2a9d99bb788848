//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/test/poll"
)

// anyIDs is the label of a namespace whose pods keep the user and group that they ask for.
const anyIDs = "test.warren.dev/ids: any"

// A namespace belongs to one test. It has a quota, and admits only pods that meet the restricted Pod Security level.
type namespace struct {
	t    *testing.T
	name string
}

// newNamespace makes a namespace that is deleted when the test ends, after showing its state if the test failed.
// The local cluster assigns its pods' user ids, unless one of the labels is anyIDs.
func newNamespace(t *testing.T, labels ...string) *namespace {
	t.Helper()
	labels = append(labels, "pod-security.kubernetes.io/enforce: restricted")
	name, err := run(`{apiVersion: v1, kind: Namespace, metadata: {generateName: warren-e2e-, labels: {`+strings.Join(labels, ", ")+`}}}`,
		"kubectl", "create", "--filename=-", "--output=jsonpath={.metadata.name}")
	must(t, err)
	ns := &namespace{t, name}
	t.Cleanup(func() {
		if t.Failed() {
			ns.describe()
		}
		mustRun(t, "kubectl", "delete", "namespace", name, "--ignore-not-found", "--wait=false")
	})
	ns.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 10, requests.cpu: 2, limits.memory: 6Gi}}}`)
	ns.await("resourcequota/team", "{.status.hard.pods}", "10")
	return ns
}

// try runs kubectl in the namespace.
func (ns *namespace) try(stdin string, args ...string) (string, error) {
	return run(stdin, "kubectl", append(args[:len(args):len(args)], "--namespace="+ns.name)...)
}

// kubectl is try for a command that has to succeed.
func (ns *namespace) kubectl(args ...string) string {
	ns.t.Helper()
	out, err := ns.try("", args...)
	must(ns.t, err)
	return out
}

func (ns *namespace) apply(manifests string) {
	ns.t.Helper()
	_, err := ns.try(manifests, "apply", "--filename=-")
	must(ns.t, err)
}

// get reads a JSONPath, such as {.status.messages}, from an object, such as queue/orders.
func (ns *namespace) get(object, path string) string {
	ns.t.Helper()
	return ns.kubectl("get", object, "--output=jsonpath="+path)
}

// await waits until get returns want.
func (ns *namespace) await(object, path, want string) {
	ns.t.Helper()
	poll.Within(ns.t, patience, func() error {
		got, err := ns.try("", "get", object, "--output=jsonpath="+path)
		if err == nil && got != want {
			err = fmt.Errorf("%s of %s is %q, want %q", path, object, got, want)
		}
		return err
	})
}

// awaitReady waits until each object is Ready for its latest generation.
func (ns *namespace) awaitReady(objects ...string) {
	ns.t.Helper()
	for _, object := range objects {
		ns.await(object, `{.status.observedGeneration} {.status.conditions[?(@.type=="Ready")].status}`, ns.get(object, "{.metadata.generation}")+" True")
	}
}

func (ns *namespace) secret(name, key string) string {
	ns.t.Helper()
	value, err := base64.StdEncoding.DecodeString(ns.get("secret/"+name, "{.data."+strings.ReplaceAll(key, ".", `\.`)+"}"))
	must(ns.t, err)
	return string(value)
}

func (ns *namespace) describe() {
	for _, command := range []string{
		"get warren,statefulsets,pods,pvc --output=wide --namespace=" + ns.name,
		"get events --sort-by=.lastTimestamp --namespace=" + ns.name,
		"logs --selector=statefulset.kubernetes.io/pod-name --prefix --tail=40 --namespace=" + ns.name,
		"logs deployment/warren-operator --tail=40 --namespace=warren-system",
	} {
		out, err := run("", "kubectl", strings.Fields(command)...)
		if err != nil {
			out = err.Error()
		}
		ns.t.Logf("kubectl %s\n%s", command, out)
	}
}
