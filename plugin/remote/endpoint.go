package remote

import (
	"context"
	"net/url"
	"sync"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/shovel"
)

// Endpoint leads to a Broker's amqp or http port until ctx ends. Its users share
// one tunnel, which is opened again, to any pod that is ready, when it is lost.
func (c *Cluster) Endpoint(ctx context.Context, broker *v1alpha1.Broker, login Login, protocol string) shovel.Endpoint {
	var mu sync.Mutex
	var tunnel *Tunnel
	return func(caller context.Context) (shovel.Address, error) {
		mu.Lock()
		defer mu.Unlock()
		// While no pod is ready, hundreds may be in line here.
		if caller.Err() != nil {
			return shovel.Address{}, caller.Err()
		}
		if tunnel == nil || len(tunnel.Ended) > 0 {
			var err error
			if tunnel, err = c.Tunnel(ctx, broker, protocol); err != nil {
				return shovel.Address{}, err
			}
		}
		address := url.URL{Scheme: protocol, User: url.UserPassword(login.Username, login.Password), Host: tunnel.Address}
		if tunnel.TLS {
			address.Scheme += "s"
		}
		return shovel.Address{URI: address.String(), TLS: tunnel.Trust}, nil
	}
}
