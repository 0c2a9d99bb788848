package remote

import (
	"context"
	"fmt"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// Console is where a broker's web console can be reached, and how to log in.
type Console struct {
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// PasswordCommand prints the password.
	PasswordCommand string `json:"passwordCommand,omitempty"`
}

// ServeConsole forwards a port to the console, calls ready, and returns when ctx ends or the
// pod is lost. Someone who may not read the login's Secret can still use a login of their own.
func (c *Cluster) ServeConsole(ctx context.Context, broker *v1alpha1.Broker, withPassword bool, ready func(Console) error) error {
	tunnel, err := c.Tunnel(ctx, broker, "http")
	if err != nil {
		return err
	}
	console := Console{URL: "http://" + tunnel.Address + "/"}
	if tunnel.TLS {
		console.URL = "https://" + tunnel.Address + "/"
	}
	switch login, err := c.Login(ctx, broker); {
	case withPassword && err != nil:
		return err
	case withPassword:
		console.Username, console.Password = login.Username, login.Password
	case err == nil:
		console.Username = login.Username
		console.PasswordCommand = fmt.Sprintf(`kubectl get secret %s -n %s -o go-template="{{.data.password | base64decode}}"`, login.Secret, login.Namespace)
	}
	if err := ready(console); err != nil {
		return err
	}
	if err := <-tunnel.Ended; err != nil && ctx.Err() == nil {
		return fmt.Errorf("pod %s: %w", tunnel.Pod, err)
	}
	return nil
}
