//go:build pressure

package pressure

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestAllTheTopologyThatIsAdmittedCanBeExportedAndRestored(t *testing.T) {
	r := startRig(t, *memoryMiB, *volumeMiB, "noisy", "quiet")
	var names atomic.Int64
	r.patiently("declaring", "noisy", &names, func(t *tenant, c *client) (err error) {
		for err == nil {
			name := t.name()
			_, err = c.QueueDeclare(name, true, false, false, true, nil)
			if err == nil {
				err = c.QueueBind(name, "orders."+name, "amq.topic", true, nil)
			}
		}
		return t.ctx.Err()
	})
	for range 2 {
		ctx, exported := context.WithCancel(t.Context())
		noisy, began := &tenant{rig: r}, time.Now()
		for _, path := range []string{"definitions", "definitions/noisy", "queues"} {
			noisy.busy.Go(func() {
				if err := r.call(http.MethodGet, path, ""); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			})
		}
		go func() {
			noisy.busy.Wait()
			exported()
		}()
		visits, slowest := r.visitUntil(ctx, &names)
		t.Logf("exports took %v; peak %d MiB; the bystander's slowest of %d visits took %v", time.Since(began), r.peakMiB(), visits, slowest)
		r.Restart(t)
	}
}
