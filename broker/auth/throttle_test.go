package auth

import (
	"strconv"
	"testing"
	"time"
)

func TestGuessesAreSlowedAndBounded(t *testing.T) {
	var g throttle
	now, who := time.Now(), clientAt("192.0.2.1:1", "ada")
	for i := range 100 {
		if !g.admit(who, strconv.Itoa(i%2), false, now) {
			t.Fatal("retries of stale passwords were taken for guesses")
		}
	}
	told := 2
	for g.admit(who, strconv.Itoa(told), false, now) && told < 100 {
		told++
	}
	if told != freeFailures || g.admit(who, "right", true, now) {
		t.Errorf("%d guesses were answered, or then the right one", told)
	}
	if now = now.Add(failureInterval); !g.admit(who, "right", true, now) || !g.admit(who, "a", false, now) || g.admit(who, "b", false, now) {
		t.Error("an interval does not allow exactly one more guess")
	}
	for i := range 2 * maxClients {
		g.admit(clientAt("192.0.2.1:1", strconv.Itoa(i)), "wrong", false, now)
	}
	if len(g.clients) != maxClients {
		t.Errorf("%d clients are remembered", len(g.clients))
	}
}
