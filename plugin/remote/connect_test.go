package remote

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// A password that was supplied from a file keeps its final newline on the broker, and in the User's Secret.
func TestOnlyALoginThatAPersonWroteIsTrimmed(t *testing.T) {
	for kind, want := range map[corev1.SecretType]string{v1alpha1.BindingSecretType: "secret\n", corev1.SecretTypeOpaque: "secret"} {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			secret := corev1.Secret{Type: kind, Data: map[string][]byte{"username": []byte("shop"), "password": []byte("secret\n")}}
			if err := json.NewEncoder(w).Encode(secret); err != nil {
				t.Error(err)
			}
		}))
		t.Cleanup(api.Close)
		cluster, err := NewCluster(&rest.Config{Host: api.URL}, "shop")
		if err != nil {
			t.Fatal(err)
		}
		cluster.LoginSecret = "shop-user"
		if login, err := cluster.Login(t.Context(), &v1alpha1.Broker{}); err != nil || login.Password != want {
			t.Errorf("from a Secret of type %s: got %q, %v; want %q", kind, login.Password, err, want)
		}
	}
}
