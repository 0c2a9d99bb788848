package topology_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/hack/toolbox"
)

// kedaResource is a TriggerAuthentication or a ScaledObject.
type kedaResource struct {
	APIVersion string
	Metadata   struct{ Name string }
	Spec       struct {
		SecretTargetRef []struct{ Parameter, Name, Key string }
		Triggers        []struct {
			AuthenticationRef struct{ Name string }
			Metadata          map[string]string
		}
	}
}

// applyAutoscalingSample applies Warren's part of the sample, and returns the parameters that KEDA would give its scaler.
func (s *space) applyAutoscalingSample() map[string]string {
	text, err := os.ReadFile(toolbox.Root("config", "samples", "autoscaling.yaml"))
	s.Must(err)
	keda := map[string]kedaResource{}
	for document := range strings.SplitSeq(string(text), "---\n") {
		var resource kedaResource
		s.Must(yaml.Unmarshal([]byte(document), &resource))
		if strings.HasPrefix(resource.APIVersion, "keda.sh/") {
			keda[resource.Metadata.Name] = resource
		} else {
			s.Kubectl(strings.Replace(document, "{name: main}", "{name: main, namespace: "+s.home+"}", 1), "apply", "--filename=-")
		}
	}
	s.awaitReady("Queue/thumbnails", "User/media-keda")
	trigger := keda["thumbnailer"].Spec.Triggers[0]
	for _, ref := range keda[trigger.AuthenticationRef.Name].Spec.SecretTargetRef {
		trigger.Metadata[ref.Parameter] = string(s.secret(ref.Name).Data[ref.Key])
	}
	return trigger.Metadata
}

// The requests are those of the rabbitmq scaler in KEDA 2.21.
func TestATenantScalesByTheSample(t *testing.T) {
	home := withBroker(t)
	home.ready("Broker/main", "allowedNamespaces: {}")
	tenant := home.tenant()
	parameters := tenant.applyAutoscalingSample()
	tenant.ready("User/app", "permissions: [{vhost: media, "+everything+"}]")
	app := tenant.login(tenant.uri("app-user"), "")
	app.publish("", "thumbnails", "a", "b", "c")
	_, _, err := app.Get("thumbnails", false)
	tenant.Must(err)

	web := http.Client{Transport: &http.Transport{DialContext: cluster.Dial, DisableKeepAlives: true}}
	base, err := url.Parse(parameters["host"])
	tenant.Must(err)
	base.User = url.UserPassword(parameters["username"], parameters["password"])
	queues, name := base.String()+"/api/queues/"+url.QueryEscape(parameters["vhostName"]), url.QueryEscape(parameters["queueName"])
	type counts struct {
		Messages int
		Ready    int `json:"messages_ready"`
	}
	ask := func(address string, answer any) error {
		response, err := web.Get(address)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the answer is %s", response.Status)
		}
		return json.NewDecoder(response.Body).Decode(answer)
	}

	var one counts
	tenant.Must(ask(queues+"/"+name, &one))
	tenant.Must(differ("the counts", one, counts{Messages: 3, Ready: 2}))
	var page struct {
		Items []counts
		Pages int `json:"page_count"`
	}
	tenant.Must(ask(queues+"?page=1&use_regex=true&pagination=false&name="+name+"&page_size=100", &page))
	tenant.Must(differ("with useRegex, the pages and counts", fmt.Sprint(page.Pages, page.Items), "1 [{3 2}]"))

	t.Log("the scaler's login sees no other virtual host, and no message")
	home.ready("Queue/private", "")
	if ask(base.String()+"/api/queues/%2F/private", &one) == nil {
		t.Error("it sees a queue of the Broker's namespace")
	}
	_, _, err = tenant.login(tenant.uri("media-keda-user"), "").Get("thumbnails", false)
	tenant.refused(err, amqp.AccessRefused)

	t.Log("over AMQP, as the application's User, the scaler counts the ready messages")
	queue, err := app.QueueDeclarePassive(parameters["queueName"], false, false, false, false, amqp.Table{})
	tenant.Must(err)
	tenant.Must(differ("ready messages", queue.Messages, 2))
}
