//go:build clients

package clients

import (
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/rabbitmq"
	"github.com/warren-mq/warren/test/testbroker"
)

var onRabbitMQ = flag.Bool("on-rabbitmq", false, "run the programs against RabbitMQ, to check the programs themselves (it refuses the old amqplib)")

var models = []string{"simple", "work queue", "fair dispatch", "fanout", "direct", "topic", "headers", "RPC", "Spring style", "a mistake"}

// python is Debian's, which has Debian's packages whatever else is on PATH.
const python = "/usr/bin/python3"

func TestJava(t *testing.T) {
	const jars = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"
	expect(t, models, nil, "java", "-Dfile.encoding=UTF-8", "-cp", jars, "java/Models.java")
}

func TestPika(t *testing.T) { expect(t, models, nil, python, "python/models.py") }

func TestCelery(t *testing.T) {
	expect(t, []string{"result", "retry", "remote control"}, []string{"PYTHONDONTWRITEBYTECODE=1"}, python, "python/tasks.py")
}

// Debian 12's oslo.messaging is older than stream fanout. So this is Debian 13's, with the installed one's dependencies.
func TestOpenStack(t *testing.T) {
	modules := filepath.Join(toolbox.Path(t, "oslo-messaging-send-notification"), "../../usr/lib/python3/dist-packages")
	env := []string{"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + modules}
	expect(t, []string{"call", "fanout", "through a stream"}, env, python, "python/openstack.py")
}

func TestAmqplib(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("node")); err != nil {
		t.Fatal(err)
	}
	mustRun(t, nil, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund")
	for _, name := range []string{"amqplib", "amqplib-old"} {
		t.Run(name, func(t *testing.T) { expect(t, models, nil, "node", filepath.Join(dir, "models.js"), name) })
	}
}

// expect runs a program against a new broker, and checks that it reports just these results.
func expect(t *testing.T, results, env []string, command ...string) {
	t.Helper()
	var url string
	if *onRabbitMQ {
		url = rabbitmq.StartForTest(t, rabbitmq.Options{}).URL()
	} else {
		url = testbroker.StartProcess(t).URL()
	}
	// Clients disagree on what a bare slash means.
	output := mustRun(t, env, append(command, url+"%2F")...)
	if want := "ok " + strings.Join(results, "\nok ") + "\n"; output != want {
		t.Errorf("it printed\n%s\nwant\n%s", output, want)
	}
}

func mustRun(t *testing.T, env []string, command ...string) string {
	t.Helper()
	stdout, stderr, err := run(t, env, command...)
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command[0], err, stdout, stderr)
	}
	return stdout
}

// run ends the command's children with it, if it takes too long.
func run(t *testing.T, env []string, command ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(os.Environ(), env), &out, &errs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	return out.String(), errs.String(), err
}
