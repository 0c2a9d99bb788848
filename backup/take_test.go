package backup

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/control"
)

const testGroup = "abcdefghijklmnop"

// silentMembers say what they are. Asked for a backup, they send its beginning and then fall silent.
type silentMembers struct {
	// beginning is nil if they do not even answer.
	beginning []byte
	asked     []string
}

func (s *silentMembers) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == control.BackupPath {
		s.asked = append(s.asked, r.URL.Host)
		if s.beginning == nil {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}
		silence, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { end.CloseWithError(r.Context().Err()) })
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.MultiReader(bytes.NewReader(s.beginning), silence))}, nil
	}
	node, err := json.Marshal(control.Node{Group: testGroup, Address: r.URL.Host, Leader: "leader", MaxLevel: 2})
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(node))}, err
}

// halfAnImage is a whole header, and a chunk of the next part.
func halfAnImage(t *testing.T) []byte {
	header, err := json.Marshal(transfer.Header{Version: transfer.Version, Group: testGroup})
	if err != nil {
		t.Fatal(err)
	}
	number := func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
	return slices.Concat(number(uint32(len(header))), header, number(0), number(crc32.Checksum(header, transfer.Castagnoli)), number(100), []byte("half"))
}

func TestAMemberThatFallsSilentIsPassedOver(t *testing.T) {
	for name, beginning := range map[string][]byte{"at once": nil, "half way": halfAnImage(t)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				members, to := &silentMembers{beginning: beginning}, Folder(t.TempDir())
				from := Broker{Members: []string{"http://leader", "http://follower"}, Client: &http.Client{Transport: members}}
				_, err := Take(t.Context(), from, to, Options{})
				if err == nil || strings.Count(err.Error(), "nothing has moved") != 2 || !slices.Equal(members.asked, []string{"follower", "leader"}) {
					t.Errorf("it asked %q, and ended with %v", members.asked, err)
				}
				if left, err := to.List(t.Context(), ""); len(left) > 0 || err != nil {
					t.Errorf("%v is left (%v)", left, err)
				}
			})
		})
	}
}
