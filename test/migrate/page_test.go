//go:build rabbitmq

package migrate

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testoperator"
)

// Every command of docs/migrating.md must succeed. In a console block it must also print what follows it, where … is any text.
func TestThePageRunsAsWritten(t *testing.T) {
	testoperator.Main(func(cluster *testoperator.Cluster) error {
		if err := cluster.Preload("warren-shovel"); err != nil {
			return err
		}
		t.Run("page", func(t *testing.T) { runPage(t, cluster) })
		return nil
	})
}

func runPage(t *testing.T, cluster *testoperator.Cluster) {
	rabbit := startSource(t)
	space := cluster.NewSpace(t, poll.Patience)
	warren := startBroker(t, cluster, space)
	request(t, http.MethodPut, rabbit.HTTP, "vhosts/shop", "{}")
	request(t, http.MethodPut, rabbit.HTTP, "users/app", `{"password": "sesame", "tags": ""}`)
	request(t, http.MethodPut, rabbit.HTTP, "permissions/shop/app", `{"configure": ".*", "write": ".*", "read": ".*"}`)
	orders := &publisher{uri: "amqp://app:sesame@" + rabbit.AMQP + "/shop", exchange: "shop", key: "orders"}
	check(t, withChannel(orders.uri, func(channel *amqp.Channel) error {
		check(t, channel.ExchangeDeclare("shop", "topic", true, false, false, false, nil))
		_, err := channel.QueueDeclare("orders", true, false, false, false, quorum)
		check(t, err)
		return channel.QueueBind("orders", "#", "shop", false, nil)
	}))
	orders.backlog(t, 1000)
	shell := newShell(t, cluster, space.Namespace, rabbit, warren)

	page, err := os.ReadFile(toolbox.Root("docs", "migrating.md"))
	check(t, err)
	for _, block := range regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
		script, shown := block[2], "…"
		if block[1] == "console" {
			script, shown, _ = strings.Cut(strings.TrimPrefix(script, "$ "), "\n")
		}
		c := shell(script)
		if strings.Contains(script, "--follow") {
			orders.backlog(t, 500)
			awaitDepth(t, "amqp://app:sesame@"+warren.host+"/shop", "orders", func(ready int) bool { return ready == 1500 })
			check(t, c.Process.Signal(syscall.SIGINT))
		}
		c.want(0)
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*")
		if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(strings.TrimSpace(c.said())) {
			t.Errorf("%s does not print\n%s", script, shown)
		}
	}

	// They have come back to RabbitMQ, through its default exchange.
	orders.exchange = ""
	if duplicates := orders.verify(t, orders.uri, "orders"); duplicates > 0 || len(orders.confirmed) != 1500 {
		t.Errorf("%d were published, and %d came back twice", len(orders.confirmed), duplicates)
	}
}

// broker is a Broker's pod, as this machine reaches it.
type broker struct{ login, host, api string }

func startBroker(t *testing.T, cluster *testoperator.Cluster, space testoperator.Space) broker {
	check(t, cluster.Install("default/role_binding.yaml"))
	operator, err := cluster.StartOperator(t.Context(), controllers.Options{Image: "warren:test"},
		func(r *http.Request, next http.RoundTripper) (*http.Response, error) { return next.RoundTrip(r) })
	check(t, err)
	t.Cleanup(func() { check(t, operator.Stop()) })
	space.Kubectl("{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: main}, spec: {replicas: 1}}", "apply", "--filename=-")
	space.Kubectl("", "wait", "broker/main", "--for=condition=Ready", "--timeout="+(2*time.Minute).String())
	var secret corev1.Secret
	check(t, cluster.API.Get(t.Context(), space.Key("main-default-user"), &secret))
	address := func(port string) string {
		conn, err := cluster.Dial(t.Context(), "tcp", "main."+space.Namespace+".svc:"+port)
		check(t, err)
		defer conn.Close()
		return conn.RemoteAddr().String()
	}
	return broker{fmt.Sprintf("%s:%s", secret.Data["username"], secret.Data["password"]), address("5672"), address("15672")}
}

// newShell starts scripts in a folder with the page's files. Its kubectl adds what is unusual
// here: the namespace, the test's ports, and an address in place of a port-forward.
func newShell(t *testing.T, cluster *testoperator.Cluster, namespace string, rabbit *source, warren broker) func(script string) *command {
	plugin, err := buildPlugin()
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "kubectl"), fmt.Appendf(nil, `#!/bin/sh
case "$1 $2" in
"warren migrate") shift; exec %[1]q "$@" --from-api http://%s --uri amqp://%s@%s --to-api http://%s;;
warren*) shift; exec %[1]q "$@";;
*) exec %[6]q --namespace %s "$@";;
esac
`, plugin, rabbit.HTTP, warren.login, warren.host, warren.api, toolbox.Path(t, "kubectl"), namespace), 0o700))
	check(t, os.Mkdir(filepath.Join(dir, "rabbitmq-manifests"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "rabbitmq-manifests", "queue.yaml"), []byte(
		"apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nmetadata: {name: mail}\nspec: {name: mail, durable: true, rabbitmqClusterReference: {name: rabbit}}\n"), 0o600))
	return func(script string) *command {
		if strings.Count(strings.TrimSpace(script), "\n") == 0 {
			script = "exec " + script // A signal then reaches the command itself.
		}
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		cmd.Dir = dir
		cmd.Env = append(cluster.Kubectl(t.Context()).Env, "PATH="+dir+":"+os.Getenv("PATH"), "RABBIT=amqp://guest:guest@"+rabbit.AMQP)
		return start(t, cmd)
	}
}
