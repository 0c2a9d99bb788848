package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/control"
)

// probeTimeout is how long a member has to say what it is.
const probeTimeout = 15 * time.Second

// Broker says how to reach the HTTP API of a running broker.
type Broker struct {
	// Members are URLs such as http://main-0.main-nodes:15672, with no login in them.
	Members            []string
	Username, Password string
	Client             *http.Client
}

// NewClient returns a Client for a Broker. It uses no proxy, since one in the environment is
// meant for the object store, and follows no redirect, which could lead the login to plain HTTP.
func NewClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A member is a node that is in a group. It need not be ready: one that lags waits until it has caught up.
type member struct {
	url string
	control.Node
}

func (m member) leads() bool { return m.Leader == m.Address }

// findMembers asks all at once. It fails only if none answers.
func (b Broker) findMembers(ctx context.Context) ([]member, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	members, failures := make([]member, len(b.Members)), make([]error, len(b.Members))
	var probes sync.WaitGroup
	for i, url := range b.Members {
		probes.Go(func() { members[i], failures[i] = b.probe(ctx, url) })
	}
	probes.Wait()
	var found []member
	for i, m := range members {
		if failures[i] == nil {
			found = append(found, m)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no member of the broker answers: %w", errors.Join(failures...))
	}
	return found, nil
}

func (b Broker) probe(ctx context.Context, url string) (member, error) {
	m := member{url: strings.TrimSuffix(url, "/")}
	answer, err := b.Do(ctx, http.MethodGet, m.url+control.NodePath, nil)
	if err != nil {
		return m, err
	}
	defer answer.Close()
	if json.NewDecoder(io.LimitReader(answer, 64<<10)).Decode(&m.Node) != nil {
		return m, fmt.Errorf("%s is not the HTTP port of a Warren broker", m.url)
	}
	if !groupPattern.MatchString(m.Group) {
		return m, fmt.Errorf("%s has not joined a group", m.url)
	}
	return m, nil
}

func (b Broker) open(ctx context.Context, m member, request transfer.Request) (io.ReadCloser, error) {
	if m.MaxLevel == 0 {
		return nil, fmt.Errorf("%s runs %s, which has no backups", m.url, m.Version)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return b.Do(ctx, http.MethodPost, m.url+control.BackupPath, bytes.NewReader(body))
}

// Do returns the body of a successful answer, or else an error with the broker's reason.
func (b Broker) Do(ctx context.Context, method, url string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(request.URL.Path, "/api/") {
		request.SetBasicAuth(b.Username, b.Password)
	}
	answer, err := cmp.Or(b.Client, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(answer.Body, 4<<10)) // The status alone says enough.
	var failure struct{ Reason, Detail string }
	_ = json.Unmarshal(text, &failure) // Some answers are plain text.
	reason := cmp.Or(failure.Detail, failure.Reason, strings.TrimSpace(string(text)))
	if answer.StatusCode == http.StatusUnauthorized {
		return nil, refuse("the broker refused the user %q, which must be an administrator: %.500s", b.Username, reason)
	}
	return nil, &AnswerError{request.URL.Host, answer.StatusCode, fmt.Sprintf("%.1000s", reason)}
}

// An AnswerError is a broker's answer that is not a success.
type AnswerError struct {
	Host   string
	Status int
	Reason string
}

func (e *AnswerError) Error() string {
	return fmt.Sprintf("%s answered %d %s: %s", e.Host, e.Status, http.StatusText(e.Status), e.Reason)
}
