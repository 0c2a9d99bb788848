package broker_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/test/traffic"
)

func (s *site) channel() *amqp.Channel {
	s.Helper()
	conn, err := s.connect()
	s.Must(err)
	channel, err := conn.Channel()
	s.Must(err)
	return channel
}

func TestSettingsReachTheBroker(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{}")
	s.awaitReady()
	s.apply("{settings: {maxMessageSize: 1Ki, consumerTimeout: 100ms, defaultQueueType: quorum, queueMetrics: 1, logLevel: error}}")
	s.awaitReady()
	closing := func(act func(*amqp.Channel)) string {
		channel := s.channel()
		closed := channel.NotifyClose(make(chan *amqp.Error, 1))
		act(channel)
		s.Eventually(func() error {
			if !channel.IsClosed() {
				return errors.New("the channel is still open")
			}
			return nil
		})
		return (<-closed).Reason
	}

	channel := s.channel()
	for _, name := range []string{"a", "b"} {
		_, err := channel.QueueDeclare(name, true, false, false, false, nil)
		s.Must(err)
		_, err = channel.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		s.Must(err)
	}
	if text := s.scrape(); strings.Count(text, "warren_queue_consumers{") != 1 {
		t.Errorf("want series for one queue:\n%s", text)
	}
	if reason := closing(func(c *amqp.Channel) {
		s.Must(c.Publish("", "a", false, false, amqp.Publishing{Body: make([]byte, 1025)}))
	}); !strings.Contains(reason, "1024") {
		t.Errorf("a large message: %s", reason)
	}
	if reason := closing(func(c *amqp.Channel) {
		s.Must(c.Publish("", "a", false, false, amqp.Publishing{}))
		_, err := c.Consume("a", "", false, false, false, false, nil)
		s.Must(err)
	}); !strings.Contains(reason, "100 ms") {
		t.Errorf("a slow consumer: %s", reason)
	}
}

func TestASuspendedGroupKeepsItsMessages(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{replicas: 3}")
	group := s.awaitReady().Status.Group
	load := traffic.Start(t, s.connect)
	load.AwaitConfirms()

	s.apply("{replicas: 3, suspended: true}")
	if b := s.awaitCondition(v1alpha1.ConditionReady, "Suspended", ""); b.Available() || len(s.pods()) > 0 {
		t.Errorf("the pods are %v, and the status is %+v", s.pods(), b.Status)
	}
	s.apply("{replicas: 3}")
	if b := s.awaitReady(); b.Status.Group != group {
		t.Errorf("group %s became %s", group, b.Status.Group)
	}
	load.Verify()
}

func TestTheServiceFollowsTheSpec(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.apply("{suspended: true, service: {type: LoadBalancer, labels: {team: a}, loadBalancerSourceRanges: [10.0.0.0/8], externalTrafficPolicy: Local}}")
	await(s, "main", "to have its settings", func(service *corev1.Service) bool {
		return service.Labels["team"] == "a" && service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal &&
			slices.Equal(service.Spec.LoadBalancerSourceRanges, []string{"10.0.0.0/8"})
	})
	s.apply("{service: {externalTrafficPolicy: Local}}")
	s.awaitReady()
	if service := get[corev1.Service](s, "main"); service.Labels["team"] != "" || len(service.Spec.LoadBalancerSourceRanges) > 0 {
		t.Errorf("the Service is %+v", service)
	}
}
