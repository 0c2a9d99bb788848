package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

func answerOf[T any](t *testing.T, n *testcluster.Node, method, path, body string) (answer T) {
	t.Helper()
	must(t, json.Unmarshal(n.Request(t, method, path, body), &answer))
	return answer
}

// withToken returns the status of a request, once a leader answers it.
func withToken(t *testing.T, n *testcluster.Node, method, path, token string) (status int) {
	t.Helper()
	poll.Until(t, "a leader answers", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+n.HTTP+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		status = response.StatusCode
		return status != http.StatusServiceUnavailable
	})
	return status
}

func TestConsoleLoginsOutliveALeader(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	leader, asked := c.Leader(), c.Follower()
	logIn := func(user, password string) string {
		return answerOf[struct{ Token string }](t, asked, http.MethodPost, "/api/session", fmt.Sprintf(`{"username": %q, "password": %q}`, user, password)).Token
	}
	putUser := func(name, fields string) {
		asked.Request(t, http.MethodPut, "/api/users/"+name, `{"tags": "management", `+fields+`}`)
	}
	putUser("ann", `"password": "p"`)
	putUser("bob", `"password": "p"`)
	tokens := map[string]string{
		"configured": logIn(testcluster.Username, testcluster.Password), "stored": logIn("ann", "p"),
		"logged out": logIn("ann", "p"), "of a user who was made again": logIn("bob", "p"),
	}
	withToken(t, asked, http.MethodDelete, "/api/session", tokens["logged out"])
	hash := answerOf[map[string]any](t, asked, http.MethodGet, "/api/users/bob", "")["password_hash"]
	asked.Request(t, http.MethodDelete, "/api/users/bob", "")
	putUser("bob", fmt.Sprintf(`"password_hash": %q`, hash))

	leader.Kill()
	for kind, token := range tokens {
		status := withToken(t, asked, http.MethodGet, "/api/whoami", token)
		if works := kind == "configured" || kind == "stored"; works != (status == http.StatusOK) {
			t.Errorf("the token that is %s gets status %d", kind, status)
		}
	}
}

func TestCountersAndChartsOutliveALeader(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	asked := c.Members[0]
	history := func() []control.Sample {
		h, err := testcluster.Call(c.Members, control.GetHistory, control.HistoryRequest{VHost: "/", Queue: "counted"})
		must(t, err)
		return h.Samples
	}
	var first control.Sample
	for round := range 2 {
		client := testcluster.Connect(t, c.Leader())
		client.Declare(t, "counted", nil)
		publishNumbered(t, client, "counted", 0, 7, nil)
		if round == 0 {
			poll.Until(t, "the chart has a sample", func() bool { return len(history()) > 0 })
			first = history()[0]
		}
		c.HandOver()
	}
	for path, field := range map[string]string{"overview": "publish", "queues/%2F/counted": "publish", "vhosts/%2F": "publish", "exchanges/%2F/amq.default": "publish_in"} {
		answer := answerOf[struct {
			Stats map[string]any `json:"message_stats"`
		}](t, asked, http.MethodGet, "/api/"+path, "")
		if answer.Stats[field] != 14.0 {
			t.Errorf("%s has counted %v messages, want 14", path, answer.Stats[field])
		}
	}
	if !slices.Contains(history(), first) {
		t.Errorf("the chart has lost its first sample: %+v", history())
	}
}
