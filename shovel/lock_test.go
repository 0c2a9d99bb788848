package shovel_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/warren-mq/warren/shovel"
	"github.com/warren-mq/warren/test/poll"
)

func TestAReplacementTakesNothingUntilItsPredecessorHasGone(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", nil), newSide(t).declare("jobs", nil)
	from.publish("", "jobs", 10, numbered)
	destination := shovel.At(shovel.Address{URI: to.URL()})
	predecessor, exit := context.WithCancel(t.Context())
	defer exit()
	_, err := shovel.Locked(predecessor, destination, "lock", "old")(t.Context())
	check(t, err)

	s := shovel.New(jobs, shovel.Options{From: shovel.At(shovel.Address{URI: from.URL()}), To: shovel.Locked(t.Context(), destination, "lock", "new")})
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	poll.Until(t, "it says why it waits", func() bool { return strings.Contains(s.Status().Reason, "still at work") })
	if left := from.count("jobs"); left != 10 {
		t.Fatalf("the source has %d messages ready, want 10", left)
	}
	exit()
	to.wantInOrder("jobs", 10)
}
