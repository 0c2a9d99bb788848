package httpapi

import "net/http"

// absentKind is something that RabbitMQ has and Warren has not. Tools that take stock of a broker ask for its list.
type absentKind struct {
	// depth is how many segments the path of one object has. Shorter paths are lists.
	depth  int
	reason string
}

const noPolicies = "there are no pattern policies: set the queue's arguments, or import definitions, which applies their policies to their queues"

// absent is by the first segment of the path.
var absent = map[string]absentKind{
	"policies":          {3, noPolicies},
	"operator-policies": {3, noPolicies},
	"parameters":        {4, "there are no runtime parameters, and so no shovels or federation"},
	"global-parameters": {2, "there are no global parameters"},
	"topic-permissions": {3, "there are no topic permissions: a permission covers a whole exchange"},
	"vhost-limits":      {3, "there are no limits for one virtual host"},
	"user-limits":       {3, "there are no limits for one user"},
}

func (kind absentKind) handler(segments int) handler {
	return func(r *request) (reply, error) {
		switch {
		case r.Method == http.MethodPut || r.Method == http.MethodPost:
			return reply{}, badRequest("%s", kind.reason)
		case r.Method == http.MethodDelete || segments >= kind.depth:
			return reply{}, notFound("%s", kind.reason)
		default:
			return none(r)
		}
	}
}
