package main

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/warren-mq/warren/plugin/apply"
	"github.com/warren-mq/warren/test/firstrelease"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

func fill(t *testing.T, queue string, count int) {
	t.Helper()
	for range count {
		plugin(t, "", "publish", "", queue, "body").want(0)
	}
}

func TestApplyDiscardsOnlyWhenAsked(t *testing.T) {
	openShop(t)
	for name, edit := range map[string]string{
		"a": resource("Queue", "a", "maxLength: 1, overflow: drop-head"),
		"b": resource("Policy", "short", "pattern: ^b$, maxLength: 1, overflow: drop-head"),
	} {
		plugin(t, resource("Queue", name, ""), "apply", "-f", "-").want(0)
		fill(t, name, 3)
		plugin(t, edit, "apply", "-f", "-").want(1, "2 messages", "'"+name+"'")
		plugin(t, "", "peek", name).want(0, "3 of 3")
		plugin(t, edit, "apply", "-f", "-", "--discard").want(0)
		poll.Until(t, "the limit is in force", func() bool { return peek(t, name).Ready == 1 })
	}
}

func TestMoveStopsAtAFullQueue(t *testing.T) {
	openShop(t)
	plugin(t, resource("Queue", "small", "maxLength: 2, overflow: drop-head"), "apply", "-f", "-").want(0)
	fill(t, "parked", 3)
	plugin(t, "", "move", "parked", "--to", "small").want(2, "after moving 2 messages", "small")
	if left, moved := peek(t, "parked").Ready, peek(t, "small").Ready; left != 1 || moved != 2 {
		t.Errorf("%d are left, and %d moved", left, moved)
	}
}

func TestWaitingDeadLettersAreShownAndMoved(t *testing.T) {
	openShop(t)
	plugin(t, resource("Queue", "stuck", "messageTTL: 0s, deadLetter: {exchange: gone}"), "apply", "-f", "-").want(0)
	fill(t, "stuck", 2)
	poll.Until(t, "the dead letters wait", func() bool { return peek(t, "stuck").Waiting == 2 })
	plugin(t, "", "status").want(1, "DEAD LETTERS WAIT BECAUSE", "gone")
	plugin(t, "", "peek", "stuck").want(0, "--waiting shows the 2 dead letters")
	plugin(t, "", "peek", "stuck", "--waiting").want(0, "| body", "2 of 2 waiting dead letters")
	plugin(t, "", "move", "stuck", "--waiting").want(2, "needs --to")
	plugin(t, "", "move", "stuck", "--waiting", "--to", "parked").want(0, "Moved 2 messages; 0 left")
	plugin(t, "", "peek", "parked").want(0, "2 of 2")
	plugin(t, "", "status").want(0)
}

func TestDueMessagesThatWaitAreShown(t *testing.T) {
	openShop(t)
	plugin(t, resource("Exchange", "later", "delayed: true"), "apply", "-f", "-").want(0)
	plugin(t, "", "publish", "later", "key", "body", "-H", "x-delay:=1").want(0)
	poll.Until(t, "the message waits", func() bool { return strings.Contains(plugin(t, "", "status").out, "DUE MESSAGES WAIT BECAUSE") })
	plugin(t, "", "status").want(1, "exchange 'later' routes them to no queue")
}

func TestApplyPutsPoliciesAndLimitsInForce(t *testing.T) {
	openShop(t)
	manifests := resource("VirtualHost", "v", "limits: {queues: 1}") + resource("Queue", "q", "vhost: v") +
		resource("Policy", "p", "vhost: v, deadLetter: {exchange: amq.fanout}")
	plugin(t, manifests, "apply", "-f", "-").want(0)
	plugin(t, resource("Queue", "more", "vhost: v"), "apply", "-f", "-").want(1, "limit")
	plugin(t, "", "graph", "--vhost", "v").want(0, "q (quorum queue, policy p", "dead letters ─▶ amq.fanout")
	status := strings.Join(strings.Fields(plugin(t, "", "status", "--vhost", "v").want(0).out), " ")
	for _, row := range []string{"Feature level: 2", "1 1 queues vhost v", "1 0 false v p"} {
		if !strings.Contains(status, row) {
			t.Errorf("no %q in %s", row, status)
		}
	}
}

func TestStatusNamesAVirtualHostThatIsHeldBack(t *testing.T) {
	openShop(t)
	plugin(t, resource("VirtualHost", "v", "")+resource("Queue", "q", "vhost: v"), "apply", "-f", "-").want(0)
	plugin(t, strings.Repeat("x", 4096), "publish", "--vhost", "v", "", "q").want(0)
	plugin(t, resource("VirtualHost", "v", "limits: {storage: 1Ki}"), "apply", "-f", "-").want(0)
	poll.Until(t, "the virtual host is held back", func() bool { return plugin(t, "", "status").status == 1 })
	plugin(t, "", "status").want(1, "PUBLISHERS WAIT BECAUSE")
	plugin(t, "", "status", "--vhost", "/").want(0)
}

// cutAt forwards connections to a broker, and hangs up on one once it has passed on that text.
func cutAt(t *testing.T, broker, text string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", broker)
		if err != nil {
			return
		}
		defer server.Close()
		go io.Copy(client, server) //nolint:errcheck // it ends with the connection
		for buffer := make([]byte, 1<<16); ; {
			n, err := client.Read(buffer)
			if strings.Contains(string(buffer[:n]), text) {
				client.Close()
			}
			if _, writeErr := server.Write(buffer[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return listener.Addr().String()
}

func TestALostAnswerIsReportedAsUnknown(t *testing.T) {
	broker := openShop(t)
	via := func(text string) string { return "--uri=amqp://guest:guest@" + cutAt(t, broker.AMQP, text) }
	manifests := resource("Queue", "first", "") + resource("Queue", "second", "") + resource("Queue", "third", "")
	plugin(t, manifests, "apply", "-f", "-", via("second")).
		want(2, "Queue/first applied", "Queue/second may or may not have been applied", "Queue/third was not tried")

	user := decode[[]apply.Outcome](plugin(t, resource("User", "newcomer", ""), "apply", "-f", "-", "-o", "json", via("newcomer")).want(2))[0]
	if !user.Unknown || user.Password == "" {
		t.Errorf("the password that the user may have is not shown: %+v", user)
	}
	fill(t, "first", 1)
	plugin(t, "", "move", "first", "--to", "parked", via(`"to":"parked"`)).want(2, "at least 0 messages", "may or may not")
}

func TestApplyNamesWhatTheFirstReleaseWouldIgnore(t *testing.T) {
	broker := testbroker.NewProcess(t)
	broker.Args[0] = firstrelease.Program(t, "warren")
	broker.Restart(t)
	t.Setenv(uriVariable, broker.URL())
	manifests := resource("VirtualHost", "plain", "") + resource("VirtualHost", "bounded", "limits: {queues: 1}") +
		resource("Queue", "q", "") + resource("Policy", "p", "maxLength: 1")
	plugin(t, manifests, "apply", "-f", "-").
		want(1, "VirtualHost/plain applied", "spec.limits needs a newer broker", "Queue/q applied", "kind: Policy needs a newer broker")
	if graph := plugin(t, "", "graph", "-o", "json").want(0).out; strings.Contains(graph, "x-keep-messages") {
		t.Errorf("the queue has kept an argument that was meant for the broker: %s", graph)
	}
	fill(t, "q", 1)
	plugin(t, "", "peek", "q", "--waiting").want(0, "0 of 0")
	plugin(t, "", "status").want(0, "1 ready")
}
