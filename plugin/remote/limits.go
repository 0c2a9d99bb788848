package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
)

// Limit is how much a virtual host, a user or a tenant uses of one of its limits.
type Limit struct {
	Kind control.Kind `json:"kind"`
	Of   string       `json:"of"`
	control.LimitUse
}

func (l Limit) share() float64 { return float64(l.Used+1) / float64(l.Limit+1) }

// Policy is a policy, and how many objects it governs. VHost is empty if it covers all.
type Policy struct {
	control.ObjectID
	control.Governed
}

// addLimitsAndPolicies covers one virtual host, or all for "". It adds nothing for a login that may not have a report.
func (s *Session) addLimitsAndPolicies(ctx context.Context, status *Status, vhost string) error {
	report, err := client.Do(ctx, s.Client, control.GetReport, control.ReportRequest{})
	if refusal, ok := errors.AsType[*control.Error](err); ok && refusal.Code == int(wire.AccessRefused) {
		return nil
	}
	for _, object := range report.Objects {
		if object.Governed != nil && (vhost == "" || object.VHost == "" || object.VHost == vhost) {
			status.Policies = append(status.Policies, Policy{object.ObjectID, *object.Governed})
		}
		if vhost == "" || object.Kind == control.KindVirtualHost && object.Name == vhost {
			for _, use := range object.Quota.InForce() {
				status.Limits = append(status.Limits, Limit{object.Kind, object.Name, use})
			}
		}
	}
	slices.SortFunc(status.Policies, func(a, b Policy) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	slices.SortStableFunc(status.Limits, func(a, b Limit) int { return cmp.Or(cmp.Compare(b.share(), a.share()), cmp.Compare(a.Of, b.Of)) })
	return err
}
