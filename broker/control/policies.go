package control

import "github.com/warren-mq/warren/topology"

// The calls that manage policies. They answer once the change is in force on
// every object. Deleting what is not there succeeds.
var (
	PutPolicy    = Call[Policy, Created]{"policy.put"}
	DeletePolicy = Call[PolicyDeletion, None]{"policy.delete"}
)

// Policy creates, replaces or adopts a policy. A bad one is refused with 406, and leaves the last in force.
type Policy struct {
	topology.Policy
	ManagedBy string `json:"managedBy,omitempty"`
	// KeepMessages refuses with 406 if the change would discard messages that wait now.
	KeepMessages bool `json:"keepMessages,omitempty"`
}

// PolicyDeletion deletes a policy. VHost is empty for one that covers every virtual host.
type PolicyDeletion struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Operator bool   `json:"operator,omitempty"`
	// KeepMessages refuses with 406 if the policies that take over would discard messages that wait now.
	KeepMessages bool `json:"keepMessages,omitempty"`
}

// PolicyID is how reports name a policy.
func PolicyID(vhost, name string, operator bool) ObjectID {
	if operator {
		return ObjectID{Kind: KindOperatorPolicy, VHost: vhost, Name: name}
	}
	return ObjectID{Kind: KindPolicy, VHost: vhost, Name: name}
}

// Governed counts the objects for which a policy is the best match.
type Governed struct {
	Queues    int64 `json:"queues"`
	Exchanges int64 `json:"exchanges"`
}

// Effective is what is in force on a queue or an exchange.
type Effective struct {
	Policy         string    `json:"policy,omitempty"`
	OperatorPolicy string    `json:"operatorPolicy,omitempty"`
	Settings       []Setting `json:"settings,omitempty"`
}

// Setting is one setting that is in force. Key finds its row with topology.ByKey.
type Setting struct {
	Key string `json:"key"`
	// Value is in the setting's own unit, such as milliseconds.
	Value  string          `json:"value"`
	Source topology.Source `json:"source"`
}

// NewEffective describes an object's settings.
func NewEffective(match topology.Match, settings topology.Effective) *Effective {
	effective := &Effective{}
	effective.Policy, effective.OperatorPolicy = match.Names()
	for _, value := range settings {
		effective.Settings = append(effective.Settings, Setting{value.Setting.Key, value.String(), value.Source})
	}
	return effective
}
