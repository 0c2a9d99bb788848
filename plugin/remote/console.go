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

// ConsoleWatcher is told how the way to a console fares.
type ConsoleWatcher struct {
	// Ready is called at the start, and again only if the URL changes.
	Ready func(Console) error
	// Lost and Restored are called around each break.
	Lost     func(error)
	Restored func()
}

// ServeConsole forwards a port to the console until ctx ends. When its pod is lost, the same port leads to another.
// Someone who may not read the login's Secret can still use a login of their own.
func (c *Cluster) ServeConsole(ctx context.Context, broker *v1alpha1.Broker, withPassword bool, watcher ConsoleWatcher) error {
	tunnel, err := c.Tunnel(ctx, broker, "http")
	if err != nil {
		return err
	}
	c.LocalPort = tunnel.port
	var console Console
	switch login, err := c.Login(ctx, broker); {
	case withPassword && err != nil:
		return err
	case withPassword:
		console.Username, console.Password = login.Username, login.Password
	case err == nil:
		console.Username = login.Username
		console.PasswordCommand = fmt.Sprintf(`kubectl get secret %s -n %s -o go-template="{{.data.password | base64decode}}"`, login.Secret, login.Namespace)
	}
	for {
		if url := tunnel.httpURL() + "/"; url != console.URL {
			console.URL = url
			if err := watcher.Ready(console); err != nil {
				return err
			}
		}
		err := <-tunnel.Ended
		if ctx.Err() != nil {
			return nil
		}
		watcher.Lost(fmt.Errorf("pod %s: %w", tunnel.Pod, err))
		tunnel, err = reconnect(ctx, func() (*Tunnel, error) { return c.Tunnel(ctx, broker, "http") })
		if err != nil {
			return unlessEnded(ctx, err)
		}
		watcher.Restored()
	}
}
