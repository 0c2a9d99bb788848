package topology_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func TestAMessageThatIsDamagedOnDiskShowsInTheStatus(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/orders", "")
	app := s.admin("/")
	// It is more than a queue with no consumer keeps in memory, so it must be read back.
	app.publish("", "orders", "sound before", "to be damaged"+strings.Repeat("x", 1<<20), "sound after")
	s.damage("to be damaged")

	deliveries := app.consume("orders", true)
	for _, want := range []string{"sound before", "sound after"} {
		s.Must(differ("delivery", string(app.next(deliveries).Body), want))
	}
	s.awaitStatus("Queue/orders", "{.status.damaged}", "1")
	s.AwaitWarning("Queue/orders", v1alpha1.ConditionDamaged)
	s.awaitReady("Queue/orders")

	_, err := app.QueuePurge("orders", false)
	s.Must(err)
	s.awaitStatus("Queue/orders", "{.status.damaged}{.status.conditions[*].type}", "Ready")
}

// damage overwrites one byte of a text in the running broker's log.
func (s *space) damage(text string) {
	s.Helper()
	var claim corev1.PersistentVolumeClaim
	s.Must(api.Get(s.Context(), s.Key("warren-data-main-0"), &claim))
	logs, err := filepath.Glob(filepath.Join(cluster.ClaimDir(&claim), "data", "*.log"))
	s.Must(err)
	for _, name := range logs {
		data, err := os.ReadFile(name)
		s.Must(err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			file, err := os.OpenFile(name, os.O_WRONLY, 0)
			s.Must(err)
			_, err = file.WriteAt([]byte{^data[at]}, int64(at))
			s.Must(err)
			s.Must(file.Close())
			return
		}
	}
	s.Fatalf("none of %v holds %q", logs, text)
}
