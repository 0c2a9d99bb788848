package backup

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/broker/control"
)

// silentMembers say what they are, and then never answer a request for a backup.
type silentMembers struct{ asked []string }

func (s *silentMembers) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == control.BackupPath {
		s.asked = append(s.asked, r.URL.Host)
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	node, err := json.Marshal(control.Node{Group: "abcdefghijklmnop", Address: r.URL.Host, Leader: "leader", MaxLevel: 2})
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(node))}, err
}

func TestAMemberThatFallsSilentIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := new(silentMembers)
		from := Broker{Members: []string{"http://leader", "http://follower"}, Client: &http.Client{Transport: members}}
		_, err := Take(t.Context(), from, Folder(t.TempDir()), Options{})
		if err == nil || !strings.Contains(err.Error(), "nothing has moved") || !slices.Equal(members.asked, []string{"follower", "leader"}) {
			t.Errorf("it asked %q, and ended with %v", members.asked, err)
		}
	})
}
