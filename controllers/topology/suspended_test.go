package topology_test

import "testing"

func TestAResourceOfASuspendedBrokerSaysSoAndGoesOnAfterwards(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	s.apply("Broker/main", "suspended: true")
	s.await("Broker/main", "Ready", "Suspended")
	s.apply("Queue/orders", "")
	s.contains(s.awaitWaiting("Queue/orders", "BrokerNotReady"), "is suspended")
	s.ready("Broker/main", "")
	s.awaitReady("Queue/orders")
}
