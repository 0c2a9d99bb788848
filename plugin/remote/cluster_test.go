package remote

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"k8s.io/client-go/rest"
)

func TestResourcesNeedOnlyTheKindsOfTheFirstRelease(t *testing.T) {
	for _, test := range []struct {
		missing []string
		works   bool
	}{{[]string{"policies", "shovels"}, true}, {[]string{"queues"}, false}} {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if slices.Contains(test.missing, path.Base(r.URL.Path)) {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "items": []}`)
		}))
		t.Cleanup(api.Close)
		cluster, err := NewCluster(&rest.Config{Host: api.URL}, "shop")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := cluster.Resources(t.Context(), false); (err == nil) != test.works {
			t.Errorf("with no %v: %v", test.missing, err)
		}
	}
}
