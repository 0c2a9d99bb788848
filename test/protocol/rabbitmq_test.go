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
	"github.com/warren-mq/warren/topology"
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
		b := &broker{t: t, address: mq.AMQP, vhost: rand.Text()[:8], accounts: api, countsLate: true}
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
	for _, p := range u.TopicPermissions {
		m.put(p, "topic-permissions", p.VHost, u.Name)
	}
	m.putLimits(u.Limits, "user-limits", u.Name)
}

func (m management) configureVHost(name string, settings topology.VHostSettings) {
	if settings.DefaultQueueType != "" {
		m.put(map[string]topology.QueueType{"default_queue_type": settings.DefaultQueueType}, "vhosts", name)
	}
	m.putLimits(settings.Limits, "vhost-limits", name)
}

func (m management) putLimits(limits topology.Limits, kind, name string) {
	for key, limit := range map[string]*int64{"max-queues": limits.Queues, "max-connections": limits.Connections, "max-channels": limits.Channels} {
		if limit != nil {
			m.put(map[string]int64{"value": *limit}, kind, name, key)
		}
	}
}

func policyPath(p topology.Policy) []string {
	if p.Operator {
		return []string{"operator-policies", p.VHost, p.Name}
	}
	return []string{"policies", p.VHost, p.Name}
}

func (m management) putPolicy(p topology.Policy)    { m.put(p, policyPath(p)...) }
func (m management) deletePolicy(p topology.Policy) { m.send(http.MethodDelete, nil, policyPath(p)...) }
func (m management) put(value any, path ...string)  { m.send(http.MethodPut, value, path...) }

func (m management) send(method string, value any, path ...string) {
	m.t.Helper()
	target := "http://guest:guest@" + m.address + "/api"
	for _, segment := range path {
		target += "/" + url.PathEscape(segment)
	}
	body, err := json.Marshal(value)
	check(m.t, err)
	request, err := http.NewRequestWithContext(m.t.Context(), method, target, bytes.NewReader(body))
	check(m.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(m.t, err)
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		m.t.Fatalf("%s %v: %s", method, path, response.Status)
	}
}
