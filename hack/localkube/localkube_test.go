package localkube

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// In a pod the test binary is a small server that shows what the pod was given.
func TestMain(m *testing.M) {
	if os.Getenv("LOCALKUBE_DNS") == "" {
		os.Exit(m.Run())
	}
	listen, name := flag.String("listen", "", ""), flag.String("name", "", "")
	data, secret := flag.String("data", "", ""), flag.String("secret", "", "")
	flag.Parse()
	starts, _ := os.ReadFile(filepath.Join(*data, "starts"))
	starts = append(starts, '+')
	_ = os.WriteFile(filepath.Join(*data, "starts"), starts, 0o600)
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", os.Getenv("LOCALKUBE_DNS"))
	}}
	panic(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		password, _ := os.ReadFile(*secret)
		peers, _ := resolver.LookupHost(r.Context(), "app-nodes.default.svc.cluster.local")
		fmt.Fprintf(w, "%s %s %s peers=%d", *name, password, starts, len(peers))
	})))
}

func TestAStatefulSetRunsAsLocalProcesses(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	c, err := Start(Options{Program: self, NoCRDs: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	kubectl := func(command string) string {
		t.Helper()
		out, err := c.Kubectl(t.Context(), strings.Fields(command)...).CombinedOutput()
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", command, err, out)
		}
		return string(out)
	}
	await := func(want string, read func() string) {
		t.Helper()
		var got string
		if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			got = read()
			return got == want, nil
		}) != nil {
			t.Fatalf("got %q, want %q\n%s", got, want, c.Logs("default"))
		}
	}
	web := http.Client{Transport: &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}}
	page := func(address string) func() string {
		return func() string {
			reply, err := web.Get("http://" + address)
			if err != nil {
				return err.Error()
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			return string(body)
		}
	}
	output := func(command string) func() string { return func() string { return kubectl(command) } }
	first, second := page("app-0.app-nodes.default.svc:8080"), page("app-1.app-nodes.default.svc.cluster.local:8080")

	kubectl("apply -f testdata/app.yaml")
	await("app-0 old + peers=1", page("app.default.svc:80"))

	t.Log("a crashed process restarts on its volume, and sees a changed Secret")
	if err := c.Signal("default", "app-0", syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	kubectl(`patch secret app -p {"stringData":{"password":"new"}}`)
	await("app-0 new ++ peers=1", first)

	t.Log("a new template reaches only new pods")
	kubectl("set image statefulset/app app=app:2")
	kubectl("scale statefulset app --replicas 2")
	await("app-1 new + peers=2", second)
	await("2,1", output("get statefulset app -o jsonpath={.status.readyReplicas},{.status.updatedReplicas}"))
	kubectl("delete pod app-0 --wait=false")
	await("app-0 new +++ peers=2", first)

	t.Log("orphaned pods are adopted without a restart, and the spare one is scaled away")
	kubectl("delete statefulset app --cascade=orphan")
	kubectl("apply -f testdata/app.yaml")
	await("app-0 old +++ peers=1", first)

	t.Log("pods go with their owner, and claims when they are deleted")
	kubectl("delete statefulset app")
	await("", output("get pods -o name"))
	kubectl("delete pvc data-app-0 data-app-1")

	if _, err := c.Dial(t.Context(), "tcp", "missing.default.svc:80"); err == nil || !strings.Contains(err.Error(), "no such host") {
		t.Errorf("dialling an unknown Service: %v", err)
	}
}
