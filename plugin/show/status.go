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

// maxRows keeps the rest of the status in sight when one section is long.
const maxRows = 20

// Status writes a summary, then the members, the deepest queues, limits, policies and what is amiss.
func Status(out io.Writer, status *remote.Status) {
	t := table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)}
	t.row("Broker:", status.Broker)
	if status.Resource != nil {
		if ready := meta.FindStatusCondition(status.Resource.Conditions, v1alpha1.ConditionReady); ready != nil {
			t.row("Ready:", strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", ready.Status, ready.Reason, ready.Message), ": "))
		}
		if backedUp := meta.FindStatusCondition(status.Resource.Conditions, v1alpha1.ConditionBackedUp); backedUp != nil {
			t.row("Backup:", backedUp.Reason+": "+backedUp.Message)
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
	if status.Overview != nil {
		section(t, status.Overview.Blocked, func(b control.Blocked) { t.row(b.VHost, strings.Join(b.Reasons, ", ")) }, "VHOST", "PUBLISHERS WAIT BECAUSE")
	}
	section(t, status.Troubled, t.trouble, "WAITING", "DAMAGED", "VHOST", "QUEUE", "DEAD LETTERS WAIT BECAUSE")
	section(t, status.TroubledExchanges, t.exchangeTrouble, "WAITING", "DAMAGED", "VHOST", "EXCHANGE", "DUE MESSAGES WAIT BECAUSE")
	section(t, status.Unroutable, func(x remote.Exchange) { t.row(x.Unroutable, x.VHost, Exchange(x.Name)) }, "UNROUTABLE", "VHOST", "EXCHANGE")
	section(t, status.Limits, t.limit, "USED", "LIMIT", "OF", "FOR")
	section(t, status.Policies, t.policy, "QUEUES", "EXCHANGES", "ENFORCED", "VHOST", "POLICY")
	section(t, status.NotReady, func(r remote.NotReady) { t.row(r.Resource, r.Reason, r.Message) }, "NOT READY", "REASON", "MESSAGE")
	t.Flush()
	diagnoses(out, status.Diagnoses)
}

// section writes a heading and the first items, unless there are none.
func section[T any](t table, items []T, row func(T), heading ...any) {
	if len(items) > 0 {
		t.heading(heading...)
	}
	for _, item := range items[:min(len(items), maxRows)] {
		row(item)
	}
	if len(items) > maxRows {
		t.row(fmt.Sprintf("… and %d more", len(items)-maxRows))
	}
}

func (t table) exchangeTrouble(x remote.Exchange) {
	t.row(x.Waiting, x.Damaged, x.VHost, x.Name, cmp.Or(x.WaitingReason, "-"))
}

func (t table) trouble(q remote.Queue) {
	t.row(q.Waiting, q.Damaged, q.VHost, q.Name, cmp.Or(q.WaitingReason, "-"))
}

func (t table) limit(l remote.Limit) {
	used, limit := fmt.Sprint(l.Used), fmt.Sprint(l.Limit)
	if l.Name == control.StorageLimit {
		used, limit = size(l.Used), size(l.Limit)
	}
	t.row(used, limit, l.Name, string(l.Kind)+" "+l.Of)
}

func (t table) policy(p remote.Policy) {
	t.row(p.Queues, p.Exchanges, p.Kind == control.KindOperatorPolicy, cmp.Or(p.VHost, "(all)"), p.Name)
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
	if group := o.Group; group != nil && group.LevelReason != "" {
		t.row("Feature level:", fmt.Sprintf("%d, because %s", group.Level, group.LevelReason))
	} else if group != nil {
		t.row("Feature level:", max(group.Level, 1))
	}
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
