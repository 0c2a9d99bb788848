package httpapi

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/poll"
)

func TestAChangeWhoseLeaderIsLostSaysThatItsOutcomeIsUnknown(t *testing.T) {
	log := heldlog.New(t)
	broker, err := core.Open(core.Config{Log: log, Scratch: heldlog.NewScratch(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	guest, err := broker.AuthenticateFrom("", "guest", "guest", true)
	if err != nil {
		t.Fatal(err)
	}
	manager := manage.New(broker, nil)
	controlCalls := calls.New(manager)
	api := New(manager, controlCalls, Config{Logger: slog.New(slog.DiscardHandler), Loopback: func(*http.Request) bool { return true }})

	log.Hold(true)
	overHTTP, overAMQP := make(chan *httptest.ResponseRecorder), make(chan []byte)
	go func() {
		request, answer := httptest.NewRequest(http.MethodPut, "http://localhost/api/vhosts/a", nil), httptest.NewRecorder()
		request.SetBasicAuth("guest", "guest")
		api.ServeHTTP(answer, request)
		overHTTP <- answer
	}()
	go func() { overAMQP <- controlCalls.Call(guest, control.PutVirtualHost.Name, []byte(`{"name": "b"}`)) }()
	poll.Until(t, "both changes wait for the log", func() bool { return broker.HasVHost("a") && broker.HasVHost("b") })
	log.Depose()

	if answer := <-overHTTP; answer.Code != http.StatusServiceUnavailable || !strings.Contains(answer.Body.String(), `may or may not have taken effect","outcome":"unknown"`) {
		t.Errorf("over HTTP: %d %s", answer.Code, answer.Body)
	}
	var reply control.Reply[json.RawMessage]
	if err := json.Unmarshal(<-overAMQP, &reply); err != nil || reply.Error == nil || !errors.Is(reply.Error, control.ErrOutcomeUnknown) {
		t.Errorf("over AMQP: %+v, %v", reply.Error, err)
	}
}
