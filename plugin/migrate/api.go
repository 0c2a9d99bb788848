package migrate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/shovel"
)

// Broker is one end of a migration.
type Broker struct {
	// Name is what to call it. It holds no password.
	Name string
	AMQP shovel.Endpoint
	// API gives the HTTP API's address, with the login in it.
	API shovel.Endpoint
}

// BrokerAt is the broker at an AMQP address. Its API is by default on the same host, at the usual port.
// Behind an amqps address it must be HTTPS, since the same password goes to both.
func BrokerAt(uri, apiURL string) (Broker, error) {
	parsed, err := shovel.ParseURI(uri)
	if err != nil {
		return Broker{}, err
	}
	secure := parsed.Scheme == "amqps"
	api := &url.URL{Scheme: "http", Host: net.JoinHostPort(parsed.Host, strconv.Itoa(v1alpha1.PortHTTP))}
	if secure {
		api = &url.URL{Scheme: "https", Host: net.JoinHostPort(parsed.Host, strconv.Itoa(v1alpha1.PortHTTPS))}
	}
	if apiURL != "" {
		api, err = url.Parse(apiURL)
	}
	switch {
	case err != nil || shovel.LoginInPath(apiURL) || api.Host == "" || api.Scheme != "http" && api.Scheme != "https":
		return Broker{}, errors.New("write the address of its API as https://HOST:PORT or http://HOST:PORT")
	case secure && api.Scheme != "https":
		return Broker{}, errors.New("an amqps:// broker's API must be https://, or the password would travel in the clear")
	}
	api.User = cmp.Or(api.User, url.UserPassword(parsed.Username, parsed.Password))
	api.Path, api.RawPath = strings.TrimSuffix(strings.TrimSuffix(api.Path, "/"), "/api"), ""
	config, err := tlsConfig(parsed)
	if err != nil {
		return Broker{}, err
	}
	return Broker{
		Name: net.JoinHostPort(parsed.Host, strconv.Itoa(parsed.Port)),
		AMQP: shovel.At(shovel.Address{URI: uri}), API: shovel.At(shovel.Address{URI: api.String(), TLS: config}),
	}, nil
}

// tlsConfig gives the API the certificates that an AMQP address names.
func tlsConfig(uri amqp.URI) (*tls.Config, error) {
	config := &tls.Config{ServerName: uri.ServerName}
	if uri.CACertFile != "" {
		authorities, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no certificate", uri.CACertFile)
		}
	}
	if uri.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

const (
	apiTimeout = 5 * time.Minute
	// maxAnswer is above what any broker imports.
	maxAnswer = 256 << 20
)

var errNotFound = errors.New("404 Not Found")

// call makes a request of the API, and decodes the answer into result unless that is nil.
func (b Broker) call(ctx context.Context, method, path string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	address, err := b.API(ctx)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, address.URI+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("the API of %s has no valid address", b.Name)
	}
	password, _ := request.URL.User.Password()
	request.SetBasicAuth(request.URL.User.Username(), password)
	request.URL.User = nil
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: address.TLS, DisableKeepAlives: true},
		// A redirect could lead to plain HTTP.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode >= http.StatusMultipleChoices {
		var refusal struct{ Reason string }
		_ = answer.Decode(&refusal) // Without a reason, the status must do.
		if response.StatusCode == http.StatusNotFound {
			return fmt.Errorf("%s %s: %w", method, request.URL, errNotFound)
		}
		return fmt.Errorf("%s %s: %s", method, request.URL, strings.TrimSpace(response.Status+" "+refusal.Reason))
	}
	if result == nil {
		return nil
	}
	if err := answer.Decode(result); err != nil {
		return fmt.Errorf("%s %s: the answer is not the API's: %w", method, request.URL, err)
	}
	return nil
}

// listed is a queue as the API lists it. RabbitMQ's counts there are some seconds old.
type listed struct {
	VHost, Name, Type string
	AutoDelete        bool `json:"auto_delete"`
	Exclusive         bool
	Ready             int64 `json:"messages_ready"`
	Unacknowledged    int64 `json:"messages_unacknowledged"`
	// Messages also counts those that wait for a retry or for a dead-letter target.
	Messages int64
}

// heldBack is how many of the queue's messages no consumer has, and none can be given now.
func (q *listed) heldBack() int64 { return max(q.Messages-q.Ready-q.Unacknowledged, 0) }

// queues lists those of a virtual host, or all for "".
func (b Broker) queues(ctx context.Context, vhost string) (queues []listed, err error) {
	path := "queues"
	if vhost != "" {
		path += "/" + url.PathEscape(vhost)
	}
	const columns = "vhost,name,type,auto_delete,exclusive,messages,messages_ready,messages_unacknowledged"
	err = b.call(ctx, http.MethodGet, path+"?disable_stats=true&enable_queue_totals=true&columns="+columns, nil, &queues)
	return queues, err
}

// in is the broker's AMQP endpoint in one virtual host.
func (b Broker) in(vhost string) shovel.Endpoint {
	return func(ctx context.Context) (shovel.Address, error) {
		address, err := b.AMQP(ctx)
		address.VHost = vhost
		return address, err
	}
}

// withChannel lends a channel in a virtual host.
func (b Broker) withChannel(ctx context.Context, vhost string, use func(*amqp.Channel) error) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	conn, err := shovel.Connect(ctx, b.in(vhost), connectionName)
	if err != nil {
		return fmt.Errorf("connecting to virtual host %q of %s: %w", vhost, b.Name, err)
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(channel)
}
