package show

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/remote"
)

// maxNotReady keeps the rest of the status in sight when a whole topology waits.
const maxNotReady = 20

// Status writes a summary, then the members, the deepest queues and what is not ready.
func Status(out io.Writer, status *remote.Status) {
	t := table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)}
	t.row("Broker:", status.Broker)
	if status.Resource != nil {
		if ready := meta.FindStatusCondition(status.Resource.Conditions, v1alpha1.ConditionReady); ready != nil {
			t.row("Ready:", strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", ready.Status, ready.Reason, ready.Message), ": "))
		}
	}
	if status.Unreachable != "" {
		t.row("Unreachable:", status.Unreachable)
	}
	if status.Overview != nil {
		t.overview(status.Overview)
	}
	t.members(status)
	if len(status.Queues) > 0 {
		t.heading("READY", "UNACKED", "DELAYED", "CONSUMERS", "IN/S", "OUT/S", "VHOST", "QUEUE") // Names last: some scripts are wide.
	}
	for _, q := range status.Queues {
		t.row(q.Ready, q.Unacked, q.Delayed, q.Consumers, int64(q.Rates.Published), int64(q.Rates.Delivered), q.VHost, q.Name)
	}
	if len(status.NotReady) > 0 {
		t.heading("NOT READY", "REASON", "MESSAGE")
	}
	for index, resource := range status.NotReady {
		if index == maxNotReady {
			t.row(fmt.Sprintf("… and %d more", len(status.NotReady)-index))
			break
		}
		t.row(resource.Resource, resource.Reason, resource.Message)
	}
	t.Flush()
}

type table struct{ *tabwriter.Writer }

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Text(fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

func (t table) heading(cells ...any) {
	t.row()
	t.row(cells...)
}

func (t table) overview(o *control.Overview) {
	t.row("Version:", o.Version)
	if len(o.Alarms) > 0 {
		t.row("Publishers blocked:", strings.Join(o.Alarms, ", "))
	}
	t.row("Messages:", fmt.Sprintf("%d ready, %d unacked, %d delayed", o.Counts.Ready, o.Counts.Unacked, o.Counts.Delayed))
	t.row("Rates:", fmt.Sprintf("%.0f/s published, %.0f/s delivered, %.0f/s unroutable", o.Rates.Published, o.Rates.Delivered, o.Rates.Unroutable))
	t.row("Objects:", strings.Join([]string{
		Count(o.Objects.Queues, "queue"), Count(o.Objects.Connections, "connection"), Count(o.Counts.Consumers, "consumer"),
	}, ", "))
	t.usage("Memory:", o.Memory)
	t.usage("Disk:", o.Disk)
}

func (t table) usage(title string, usage control.Usage) {
	if usage.Limit > 0 {
		t.row(title, size(usage.Used)+" of "+size(usage.Limit))
	}
}

// members prefers Kubernetes' view, which has pod names and outlasts the leader.
func (t table) members(status *remote.Status) {
	var members []v1alpha1.BrokerMember
	if status.Resource != nil {
		members = status.Resource.Members
	} else if status.Overview != nil && status.Overview.Group != nil && len(status.Overview.Group.Members) > 1 {
		for _, m := range status.Overview.Group.Members {
			role := v1alpha1.RoleLearner
			if m.Leader {
				role = v1alpha1.RoleLeader
			} else if m.Voter {
				role = v1alpha1.RoleFollower
			}
			member := v1alpha1.BrokerMember{Name: m.Address, Role: role, Ready: m.CaughtUp, Lag: int64(m.Lag)}
			if m.Damaged {
				member.Problem = "its data is damaged"
			}
			members = append(members, member)
		}
	}
	if len(members) > 0 {
		t.heading("MEMBER", "ROLE", "READY", "LAG", "PROBLEM")
	}
	for _, m := range members {
		t.row(m.Name, cmp.Or(m.Role, "-"), m.Ready, m.Lag, cmp.Or(m.Problem, "-"))
	}
}
