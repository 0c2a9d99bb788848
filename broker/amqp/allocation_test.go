// The race detector makes pools drop their contents at random.
//go:build !race

package amqp

import "testing"

func TestAMessageCostsNoAllocation(t *testing.T) {
	for i, flow := range flows {
		t.Run(flow.name, func(t *testing.T) {
			pass := prepareFlow(t, i)
			for range 20 {
				pass()
			}
			// What remains is paid for a commit or a block of the index, and not for a message.
			if allocations := testing.AllocsPerRun(100, pass) / float64(burst*flow.queues); allocations > 0.1 {
				t.Fatalf("%.2f allocations for each delivery", allocations)
			}
		})
	}
}
