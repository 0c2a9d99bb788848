package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/manage"
)

type health struct {
	Status    string   `json:"status"`
	Reason    string   `json:"reason,omitempty"`
	Alarms    []alarm  `json:"alarms,omitempty"`
	Port      int      `json:"port,omitzero"`
	Ports     []int    `json:"ports,omitempty"`
	Protocols []string `json:"protocols,omitempty"`
	// Missing is a port, or a list of protocols.
	Missing json.RawMessage `json:"missing,omitempty"`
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
	var ports []int
	for _, l := range r.api.config.Listeners {
		ports = append(ports, l.Port)
	}
	if !slices.Contains(ports, port) {
		return health{Status: "failed", Reason: noListener, Ports: ports, Missing: json.RawMessage(strconv.Itoa(port))}, nil
	}
	return health{Status: "ok", Port: port}, nil
}

const noListener = "No active listener"

// protocolAliases are the other names that RabbitMQ takes for a listener's protocol.
var protocolAliases = map[string]string{"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "amqp091/ssl": "amqp/ssl", "management": "http"}

func (r *request) checkProtocols() (health, error) {
	result := healthy
	for _, l := range r.api.config.Listeners {
		result.Protocols = append(result.Protocols, l.Protocol)
	}
	missing := slices.DeleteFunc(strings.Split(strings.ToLower(r.name()), ","), func(name string) bool {
		return slices.Contains(result.Protocols, cmp.Or(protocolAliases[name], name))
	})
	if len(missing) == 0 {
		return result, nil
	}
	list, err := json.Marshal(missing)
	result.Status, result.Reason, result.Missing = "failed", noListener, list
	return result, err
}

func (r *request) checkCertificate() (health, error) {
	days := map[string]int{"days": 1, "weeks": 7, "months": 31, "years": 365}[r.PathValue("unit")]
	count, err := strconv.ParseUint(r.PathValue("count"), 10, 16)
	switch expiry := r.api.config.CertificateExpiry; {
	case days == 0:
		return health{}, badRequest("Time unit not recognised. Supported units: days, weeks, months, years.")
	case err != nil:
		return health{}, badRequest("the number of %s must be a whole number", r.PathValue("unit"))
	case expiry != nil && expiry().Before(time.Now().AddDate(0, 0, days*int(count))):
		return unhealthy("Certificates expiring")
	}
	return healthy, nil
}

func (r *request) checkConnectionLimit() (health, error) {
	if open, limit := r.api.manager.Sockets(); open >= limit {
		return unhealthy("node connection limit is reached")
	}
	return healthy, nil
}

func (r *request) checkSize() (health, error) {
	complete, err := r.api.manager.GroupComplete()
	if !complete {
		return unhealthy("not every member on the roster is running and votes")
	}
	return healthy, err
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
