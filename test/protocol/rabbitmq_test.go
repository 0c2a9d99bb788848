//go:build rabbitmq

package protocol

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/rabbitmq"
)

// TestMain puts one RabbitMQ in Warren's place, and gives each test a virtual host on it.
func TestMain(m *testing.M) {
	mq, err := rabbitmq.Start(context.Background(), rabbitmq.Options{Plugins: []rabbitmq.Plugin{rabbitmq.Management, rabbitmq.ConsistentHash}})
	if err != nil {
		log.Fatal(err)
	}
	defer mq.Close()
	start = func(t *testing.T) *broker {
		t.Parallel()
		api := management{t, mq.HTTP}
		b := &broker{t: t, address: mq.AMQP, vhost: rand.Text()[:8], accounts: api}
		api.putVHost(b.vhost)
		api.put(fullRights(b.vhost), "permissions", b.vhost, "guest")
		return b
	}
	m.Run()
}

type management struct {
	t       *testing.T
	address string
}

func (m management) putVHost(name string) { m.put(struct{}{}, "vhosts", name) }

func (m management) putUser(u control.User) {
	m.put(map[string]string{"password": *u.Password, "tags": strings.Join(u.Tags, ",")}, "users", u.Name)
	for _, p := range u.Permissions {
		m.put(p, "permissions", p.VHost, u.Name)
	}
}

func (m management) put(value any, path ...string) {
	m.t.Helper()
	target := "http://guest:guest@" + m.address + "/api"
	for _, segment := range path {
		target += "/" + url.PathEscape(segment)
	}
	body, err := json.Marshal(value)
	check(m.t, err)
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodPut, target, bytes.NewReader(body))
	check(m.t, err)
	response, err := http.DefaultClient.Do(request)
	check(m.t, err)
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		m.t.Fatalf("PUT %v: %s", path, response.Status)
	}
}
