package apply

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/desired"
)

// putPolicies also deletes the policy that a resource had before its enforce was edited, unless another resource
// names that. On the broker, an enforced policy and an ordinary one are separate objects.
func (a *applier) putPolicies(policies []desired.Declared[control.Policy]) {
	// unnamed has the owners of the broker's policies that no resource names.
	unnamed := map[control.ObjectID]string{}
	for _, object := range append(a.existing(control.KindPolicy), a.existing(control.KindOperatorPolicy)...) {
		unnamed[object.ObjectID] = object.ManagedBy
	}
	for _, policy := range policies {
		delete(unnamed, control.PolicyID(policy.Spec.VHost, policy.Spec.Name, policy.Spec.Operator))
	}
	for _, policy := range policies {
		step(a, policy, func(policy desired.Declared[control.Policy], outcome *Outcome) error {
			p := policy.Spec
			p.ManagedBy, p.KeepMessages = desired.Owner(policy.Source), !a.Discard
			_, err := client.Do(a.ctx, a.session.Client, control.PutPolicy, p)
			if err != nil || unnamed[control.PolicyID(p.VHost, p.Name, !p.Operator)] != p.ManagedBy {
				return err
			}
			former := control.PolicyDeletion{VHost: p.VHost, Name: p.Name, Operator: !p.Operator, KeepMessages: p.KeepMessages}
			_, err = client.Do(a.ctx, a.session.Client, control.DeletePolicy, former)
			if reason, refused := refusal(err); refused {
				outcome.Note = "its policy from before the edit of spec.enforce stays: " + reason
				return nil
			}
			return err
		})
	}
}
