package management

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	controlclient "github.com/warren-mq/warren/broker/control/client"
)

// Each of these would take hundreds of megabytes to decode.
func TestHugeRequestsAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	t.Parallel()
	b := start(t)
	for _, tag := range []string{"", "management"} {
		b.do(`PUT users/u`+tag+` {"password":"p","tags":"`+tag+`"}`, `PUT permissions/%2F/u`+tag+` {"configure":".*","write":".*","read":".*"}`)
	}
	call := func(user, name, request string) string {
		ch := b.as(user, "p").channel("/")
		answers := must(ch.Consume(control.ReplyQueue, "", true, false, false, false, nil))
		check(ch.Publish(control.Exchange, name, false, false, amqp.Publishing{ReplyTo: control.ReplyQueue, Body: []byte(request)}))
		return string((<-answers).Body)
	}
	list := "[" + strings.Repeat("{},", 1<<20) + "{}]"
	contains(t, call("u", control.PutUser.Name, `{"permissions":`+list+`}`), "lacks the tag management")
	contains(t, call("umanagement", control.PutUser.Name, `{"permissions":`+list+`}`), "the request is larger")

	publication := `{"vhost":"/","payload":"","properties":{"headers":{"a":` + list + `}},"properties":{}}`
	contains(t, call("umanagement", control.Publish.Name, publication), "the properties are larger")
	b.expect("POST calls/publish "+publication, 400, "the properties are larger")
	b.expect("POST exchanges/%2F/amq.topic/publish "+publication, 400, "the properties are larger")
	contains(t, call("umanagement", control.Publish.Name, `{"vhost":"/","body":"`+strings.Repeat("AAAA", 1<<20)+`"}`), `"result"`)
}

func TestACallThatGetsNoAnswerSaysThatItsOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	b := start(t)
	connection := must(b.dial("/"))
	defer connection.Close()
	caller := must(controlclient.New(connection))
	b.process.Freeze()
	defer b.process.Thaw()
	shortly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	_, err := controlclient.Do(shortly(), caller, control.PutVirtualHost, control.VirtualHost{Name: "v"})
	equal(t, errors.Is(err, control.ErrOutcomeUnknown), true)
	_, err = controlclient.Do(shortly(), caller, control.GetOverview, control.None{})
	equal(t, err != nil && !errors.Is(err, control.ErrOutcomeUnknown), true)
}
