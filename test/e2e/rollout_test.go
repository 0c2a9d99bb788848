//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/steady"
)

func TestARolloutCostsClientsNoMessageAndFewConnections(t *testing.T) {
	t.Parallel()
	const applications = 6
	ns := newNamespace(t)
	ns.applyBroker("replicas: 3")
	ns.awaitReady("broker/main")
	program := steady.Go(ns.connector("main"))
	stalls := steady.WatchStalls(t, time.Second)

	// Each application starts afresh, on new queues, when its connection ends.
	var runs [applications][]*steady.Client
	restartClosed := func() {
		for i := range runs {
			if count := len(runs[i]); count == 0 || runs[i][count-1].Closed() != "" {
				client := steady.Start(t, fmt.Sprintf("application-%d-%d-", i, count), program)
				client.Excuse(steady.MemberStops)
				client.AwaitProgress()
				runs[i] = append(runs[i], client)
			}
		}
	}
	restartClosed()
	ns.applyBroker("replicas: 3, image: '" + nextImage + "'")
	poll.Within(t, 2*patience, func() error {
		restartClosed()
		time.Sleep(time.Second) // Each look costs two processes.
		if state := ns.get("broker/main", "{.status.readyReplicas} {.status.rollout}"); state != "3 " && state != "3" || len(ns.podsRunning(nextImage)) < 3 {
			return fmt.Errorf("the rollout is under way: %s", state)
		}
		return nil
	})
	restartClosed()

	auditor, err := ns.connector("main")()
	must(t, err)
	defer auditor.Close()
	var sum steady.Outcome
	var disconnects []int
	for i, clients := range runs {
		clients[len(clients)-1].AwaitProgress()
		disconnects = append(disconnects, len(clients)-1)
		for _, client := range clients {
			outcome := client.Finish(auditor)
			sum.Confirmed += outcome.Confirmed
			sum.Lost += outcome.Lost
			sum.Repeated += outcome.Repeated
			sum.Violations = append(sum.Violations, outcome.Violations...)
		}
		if len(clients) > 3 {
			t.Errorf("application %d was disconnected %d times", i, len(clients)-1)
		}
	}
	t.Logf("disconnects: %v; of %d confirmed messages, %d were lost and %d repeated", disconnects, sum.Confirmed, sum.Lost, sum.Repeated)
	// A machine that stands still can make a client miss its time to acknowledge.
	if sum.Repeated > 0 && stalls.Count() == 0 {
		t.Errorf("%d acknowledged messages came again", sum.Repeated)
	}
	if sum.Lost+len(sum.Violations) > 0 {
		t.Errorf("%d violations, among them: %q", len(sum.Violations), sum.Violations[:min(len(sum.Violations), 20)])
	}
}
