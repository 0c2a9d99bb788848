package desired

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// Way is one route of a Shovel.
type Way struct {
	// Shovel is the resource's name, and Owner what a problem is blamed on.
	Shovel, Owner string
	From, To      End
	// Status is the reason of the resource's Ready condition, if it is in a cluster.
	Status string `json:",omitempty"`
}

// End is a queue or an exchange.
type End struct {
	Name       string
	IsExchange bool
	// Secret holds the address of its broker. It is empty for this one.
	Secret string
}

// Ways are the routes of the Shovels of a virtual host.
func (b *Broker) Ways(vhost string) (ways []Way) {
	for _, shovel := range b.Shovels {
		ways = append(ways, waysOf(&shovel.Spec, vhost, Way{Shovel: shovel.Source.GetName(), Owner: Owner(shovel.Source)})...)
	}
	return ways
}

// LiveWays are the routes of a cluster's Shovels in a virtual host.
func LiveWays(shovels []v1alpha1.Shovel, vhost string) (ways []Way) {
	for _, shovel := range shovels {
		way := Way{Shovel: shovel.Name, Owner: "Shovel/" + shovel.Namespace + "/" + shovel.Name, Status: "Pending"}
		if ready := meta.FindStatusCondition(shovel.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
			way.Status = ready.Reason
		}
		ways = append(ways, waysOf(&shovel.Spec, vhost, way)...)
	}
	return ways
}

// waysOf repeats a way with the ends of each of a Shovel's routes.
func waysOf(spec *v1alpha1.ShovelSpec, vhost string, way Way) (ways []Way) {
	if spec.VirtualHost() != vhost {
		return nil
	}
	sources := spec.From.Queues
	if spec.From.Exchange != "" {
		sources = []v1alpha1.ShortString{""}
	}
	for _, source := range sources {
		queue, exchange := spec.Target(source)
		way.From, way.To = newEnd(source, spec.From.Exchange, spec.From.URISecretRef), newEnd(queue, exchange, spec.To.URISecretRef)
		ways = append(ways, way)
	}
	return ways
}

func newEnd(queue, exchange v1alpha1.ShortString, secret *v1alpha1.URISecretRef) End {
	end := End{Name: string(queue + exchange), IsExchange: exchange != ""}
	if secret != nil {
		end.Secret = secret.Name
	}
	return end
}
