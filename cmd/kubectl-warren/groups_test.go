package main

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestGroupsAreListedWithTheirKeysAsText(t *testing.T) {
	ch := openShop(t).Channel(t)
	_, err := ch.QueueDeclare("grouped", true, false, false, false, amqp.Table{"x-group-by": "header:k", "x-queue-type": "quorum"})
	check(t, err)
	for _, key := range []string{"\x1b[2J", "deep", "deep"} {
		plugin(t, "", "publish", "", "grouped", "m", "-H", "k="+key).want(0)
	}
	d, _, err := ch.Get("grouped", false)
	check(t, err)
	check(t, d.Reject(true))
	check(t, ch.Close())
	plugin(t, "", "groups", "grouped").want(0, "header:k", "2, of which 0 held and 1 stuck", "DEEPEST", "deep", "STUCK", `\x1b[2J`)
	plugin(t, "", "groups", "billing").want(0, "has no groups")
}
