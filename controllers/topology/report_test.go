package topology

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

func TestDamagedMessagesShowForAsLongAsTheyAreReported(t *testing.T) {
	queue := &v1alpha1.Queue{}
	report := func(damaged int64) (message string) {
		t.Helper()
		queues{}.report(site{backend: warren{}}, queue, links.Object{Object: control.Object{Counts: &control.Counts{Damaged: damaged}}})
		condition := meta.FindStatusCondition(queue.Status.Conditions, v1alpha1.ConditionDamaged)
		if queue.Status.Damaged != damaged || (condition != nil) != (damaged > 0) {
			t.Fatalf("with %d damaged, the status is %+v", damaged, queue.Status)
		}
		if condition == nil {
			return ""
		}
		return condition.Message
	}
	if first, second := report(1), report(2); first != second {
		t.Errorf("the message changes with the count, and each change is an event: %q, %q", first, second)
	}
	report(0)
}
