package desired

import "github.com/warren-mq/warren/api/v1alpha1"

// Way is one route of a Shovel.
type Way struct {
	// Shovel is the resource's name, and Owner what a problem is blamed on.
	Shovel, Owner string
	From, To      End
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
		spec := &shovel.Spec
		if spec.VirtualHost() != vhost {
			continue
		}
		sources := spec.From.Queues
		if spec.From.Exchange != "" {
			sources = []v1alpha1.ShortString{""}
		}
		for _, source := range sources {
			queue, exchange := spec.Target(source)
			ways = append(ways, Way{
				Shovel: shovel.Source.GetName(), Owner: Owner(shovel.Source),
				From: newEnd(source, spec.From.Exchange, spec.From.URISecretRef), To: newEnd(queue, exchange, spec.To.URISecretRef),
			})
		}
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
