package httpapi

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/admin/manage"
)

type health struct {
	Status string  `json:"status"`
	Reason string  `json:"reason,omitempty"`
	Alarms []alarm `json:"alarms,omitempty"`
	Port   int     `json:"port,omitzero"`
}

type alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

var healthy = health{Status: "ok"}

func unhealthy(reason string, alarms ...alarm) (health, error) {
	return health{Status: "failed", Reason: reason, Alarms: alarms}, nil
}

// checks answers a health check, with 503 if it has failed.
func checks(check func(*request) (health, error)) handler {
	return func(r *request) (reply, error) {
		result, err := check(r)
		if result.Status != healthy.Status {
			return jsonReply(http.StatusServiceUnavailable, result), err
		}
		return jsonReply(http.StatusOK, result), err
	}
}

func (r *request) checkAlarms() (health, error) {
	var alarms []alarm
	for _, reason := range r.api.manager.Alarms() {
		alarms = append(alarms, alarm{r.api.config.Node, strings.TrimPrefix(reason, "low on ")})
	}
	if alarms != nil {
		return unhealthy("publishers are blocked", alarms...)
	}
	return healthy, nil
}

func (r *request) checkPort() (health, error) {
	port, err := strconv.Atoi(r.name())
	if err != nil {
		return health{}, badRequest("the port must be a number")
	}
	if !slices.ContainsFunc(r.api.config.Listeners, func(l Listener) bool { return l.Port == port }) {
		return unhealthy("nothing listens on that port")
	}
	return health{Status: "ok", Port: port}, nil
}

func (r *request) checkProtocol() (health, error) {
	protocol := strings.Replace(strings.ToLower(r.name()), "amqp091", "amqp", 1)
	if !slices.ContainsFunc(r.api.config.Listeners, func(l Listener) bool { return l.Protocol == protocol }) {
		return unhealthy("nothing listens for that protocol")
	}
	return healthy, nil
}

func (r *request) checkQuorum() (health, error) {
	critical, err := r.api.manager.QuorumCritical()
	if critical {
		return unhealthy("the loss of one more member would end the majority")
	}
	return healthy, err
}

func (r *request) checkServing() (health, error) {
	err := r.caller.Ping(r.vhost())
	if errors.Is(err, manage.ErrLogStuck) {
		return unhealthy(err.Error())
	}
	return healthy, err
}
