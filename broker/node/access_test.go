package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testbroker"
)

type connFrom struct {
	net.Conn
	address string
}

func (c connFrom) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.address))
}

// logsIn reports whether an AMQP client at an address is let in.
func logsIn(b *testbroker.Broker, address, name, password string) bool {
	client, server := net.Pipe()
	defer client.Close()
	go b.ServeAMQP(connFrom{server, address})
	_, err := amqp.Open(client, amqp.Config{Vhost: "/", SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: password}}})
	return err == nil
}

// whoami returns the status that an HTTP client at an address gets.
func whoami(b *testbroker.Broker, address, name, password string, headers ...string) int {
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{})
	request, answer := httptest.NewRequestWithContext(ctx, "GET", "http://localhost/api/whoami", nil), httptest.NewRecorder()
	request.RemoteAddr = address
	request.SetBasicAuth(name, password)
	for _, header := range headers {
		request.Header.Set(header, "192.0.2.1")
	}
	b.PublicHandler().ServeHTTP(answer, request)
	return answer.Code
}

func addAda(t *testing.T, b *testbroker.Broker) {
	api := "http://guest:guest@" + b.HTTP + "/api/"
	request(t, nil, "PUT", api+"users/ada", `{"password":"x","tags":"administrator"}`)
	request(t, nil, "PUT", api+"permissions/%2F/ada", `{"configure":".*","write":".*","read":".*"}`)
}

func TestGuestLogsInOnlyFromThisMachine(t *testing.T) {
	b := testbroker.Start(t)
	addAda(t, b)
	for address, want := range map[string]bool{"127.0.0.1:1": true, "[::1]:1": true, "192.0.2.1:1": false, "[2001:db8::1]:1": false} {
		if overAMQP, status := logsIn(b, address, "guest", "guest"), whoami(b, address, "guest", "guest"); overAMQP != want || (status == 200) != want {
			t.Errorf("guest at %s: AMQP %t, HTTP %d", address, overAMQP, status)
		}
		if !logsIn(b, address, "ada", "x") {
			t.Errorf("another user at %s was refused", address)
		}
	}
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Real-IP"} {
		if status := whoami(b, "127.0.0.1:1", "guest", "guest", header); status != 401 {
			t.Errorf("guest with %s got %d", header, status)
		}
	}
}

func TestTheConsoleAndItsAPIWorkThroughAFollower(t *testing.T) {
	leader, follower := startPair(t)
	addAda(t, leader)
	if status, page := request(t, nil, "GET", "http://"+follower.HTTP+"/", ""); status != 200 || !strings.Contains(page, "<script") {
		t.Fatalf("the page is %d %.100s", status, page)
	}
	var session struct{ Token string }
	_, answer := request(t, nil, "POST", "http://"+follower.HTTP+"/api/session", `{"username":"ada","password":"x"}`)
	must(t, json.Unmarshal([]byte(answer), &session))
	own := "http://" + follower.HTTP
	for _, step := range []struct {
		method, path, body, origin string
		want                       int
	}{
		{"PUT", "queues/%2F/a%2Fb", `{"durable":true}`, own, 201},
		{"POST", "exchanges/%2F/amq.default/publish", `{"routing_key":"a/b","payload":"passed on"}`, own, 200},
		{"DELETE", "queues/%2F/a%2Fb", "", "http://elsewhere.example", 403},
		{"DELETE", "session", "", own, 204},
		{"GET", "whoami", "", own, 401},
	} {
		r, err := http.NewRequest(step.method, own+"/api/"+step.path, strings.NewReader(step.body))
		must(t, err)
		r.Header = http.Header{"Authorization": {"Bearer " + session.Token}, "Origin": {step.origin}}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != step.want {
			t.Errorf("%s %s answers %d, not %d", step.method, step.path, response.StatusCode, step.want)
		}
	}
	expectMessage(t, leader.Channel(t), "a/b", "passed on")
}

func TestGuessingShutsOutOnlyThatHostAndUser(t *testing.T) {
	b := testbroker.Start(t)
	addAda(t, b)
	const host = "127.0.0.1"
	// On a slow machine a guess may have been earned back, hence the loop.
	for i := 0; logsIn(b, host+":1", "ada", "x") || whoami(b, host+":2", "ada", "x") != 429; i++ {
		if i == 50 {
			t.Fatal("guessing goes on unchecked")
		}
		logsIn(b, host+":3", "ada", fmt.Sprint("amqp", i))
		whoami(b, host+":4", "ada", fmt.Sprint("http", i))
	}
	if !logsIn(b, "192.0.2.1:1", "ada", "x") || !logsIn(b, host+":1", "guest", "guest") {
		t.Error("another host or user was shut out")
	}
}

func TestLeakedConnectionsDoNotKeepOutProbes(t *testing.T) {
	b := testbroker.Start(t)
	for i := range 1100 {
		conn, err := net.Dial("tcp", b.Metrics)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
		if _, err := conn.Read(make([]byte, 512)); err != nil {
			t.Fatalf("probe %d: %v", i, err)
		}
	}
}
