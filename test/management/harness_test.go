// Package management tests the HTTP API and the metrics of a real broker process, through real clients.
package management

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testbroker"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("got %+v, want %+v", got, want)
	}
}

func contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in %.2000s", part, text)
		}
	}
}

// everything is a permission that allows everything.
const everything = `{"configure": ".*", "write": ".*", "read": ".*"}`

var web = &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}

// client is one user's way in to a broker.
type client struct {
	tb             testing.TB
	amqp, http     string
	user, password string
}

// broker is a process, and a client of it that is an administrator.
type broker struct {
	client
	process *testbroker.Process
}

func guest(tb testing.TB, at testbroker.Endpoints) client {
	return client{tb, at.AMQP, at.HTTP, "guest", "guest"}
}

func start(tb testing.TB, flags ...string) *broker {
	process := testbroker.StartProcess(tb, flags...)
	return &broker{guest(tb, process.Endpoints), process}
}

// startOperated starts a broker as the operator does.
func startOperated(tb testing.TB) (b *broker, operator client) {
	dir := tb.TempDir()
	for name, content := range map[string]string{"operator": "secret", "username": "admin", "password": "first"} {
		check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	b = start(tb, "--operator-password-file", filepath.Join(dir, "operator"), "--default-user-dir", dir)
	b.client = b.as("admin", "first")
	return b, b.as(control.OperatorUser, "secret")
}

// restart kills the broker, if it runs, and starts it on the same data.
func (b *broker) restart() { b.process.Restart(b.tb) }

func (b *broker) log() string { return string(must(os.ReadFile(b.process.Log))) }

func (c client) as(user, password string) client {
	c.user, c.password = user, password
	return c
}

func (c client) dial(vhost string) (*amqp.Connection, error) {
	return amqp.DialConfig("amqp://"+c.amqp, amqp.Config{
		Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: c.user, Password: c.password}},
	})
}

func (c client) channel(vhost string) *amqp.Channel {
	connection := must(c.dial(vhost))
	c.tb.Cleanup(func() { _ = connection.Close() })
	return must(connection.Channel())
}

// send takes a request as "METHOD path body". A path with no leading slash is under /api/.
func (c client) send(line string, edits ...func(*http.Request)) (status int, body string) {
	parts := append(strings.SplitN(line, " ", 3), "")
	if !strings.HasPrefix(parts[1], "/") {
		parts[1] = "/api/" + parts[1]
	}
	request := must(http.NewRequest(parts[0], "http://"+c.http+parts[1], strings.NewReader(parts[2])))
	request.SetBasicAuth(c.user, c.password)
	request.Header.Set("Content-Type", "application/json")
	// Go then sends it again if the kept connection was to a process that has been killed.
	request.Header["Idempotency-Key"] = nil
	if len(parts[2]) > calls.MaxRequestSize {
		// A refusal closes the connection, which must not cut into the sending of the body.
		request.Header.Set("Expect", "100-continue")
	}
	for _, edit := range edits {
		edit(request)
	}
	response, err := web.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// do sends requests that must succeed, and returns the last body.
func (c client) do(lines ...string) (body string) {
	c.tb.Helper()
	for _, line := range lines {
		var status int
		if status, body = c.send(line); status >= 300 {
			c.tb.Fatalf("%.200s: %d %s", line, status, body)
		}
	}
	return body
}

func (c client) expect(line string, status int, parts ...string) {
	c.tb.Helper()
	got, body := c.send(line)
	if got != status {
		c.tb.Errorf("%s as %s: got %d %.300s, want %d", line[:min(len(line), 200)], c.user, got, body, status)
		return
	}
	contains(c.tb, body, parts...)
}

func decode[T any](text string) (value T) {
	check(json.Unmarshal([]byte(text), &value))
	return value
}

// addQueues imports n queues, q00000 and so on, each bound to amq.topic.
func (c client) addQueues(n int) {
	queues, bindings := make([]string, n), make([]string, n)
	for i := range n {
		queues[i] = fmt.Sprintf(`{"name": "q%05d", "type": "quorum"}`, i)
		bindings[i] = fmt.Sprintf(`{"source": "amq.topic", "destination": "q%05d", "destination_type": "queue", "routing_key": "*.%[1]d"}`, i)
	}
	c.do(fmt.Sprintf(`POST definitions {"queues": [%s], "bindings": [%s]}`, strings.Join(queues, ","), strings.Join(bindings, ",")))
}

// put publishes bodies to a queue of the default virtual host.
func (c client) put(queue string, bodies ...string) {
	for _, body := range bodies {
		c.do(fmt.Sprintf(`POST exchanges/%%2F/amq.default/publish {"routing_key": %q, "payload": %q, "payload_encoding": "string", "properties": {}}`, queue, body))
	}
}
