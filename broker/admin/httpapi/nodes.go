package httpapi

import (
	"cmp"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
)

// nodeJSON is a member.
type nodeJSON struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Running bool   `json:"running"`
	Leader  bool   `json:"leader"`
	// Partitions is always empty: a member that is cut off serves nobody, and shows as not running.
	Partitions  []string `json:"partitions"`
	MemoryAlarm bool     `json:"mem_alarm"`
	DiskAlarm   bool     `json:"disk_free_alarm"`
	*leaderJSON
}

// leaderJSON is the figures that only the leader has, since it is the one that answers.
type leaderJSON struct {
	Uptime          int64   `json:"uptime"`
	PID             string  `json:"os_pid"`
	Processors      int     `json:"processors"`
	RabbitMQVersion string  `json:"rabbitmq_version"`
	RatesMode       string  `json:"rates_mode"`
	MemoryUsed      int64   `json:"mem_used"`
	MemoryLimit     int64   `json:"mem_limit"`
	DiskFree        int64   `json:"disk_free"`
	DiskFreeLimit   int64   `json:"disk_free_limit"`
	FilesUsed       int     `json:"fd_used,omitzero"`
	FilesTotal      uint64  `json:"fd_total,omitzero"`
	SocketsUsed     int     `json:"sockets_used"`
	SocketsTotal    int     `json:"sockets_total"`
	ExchangeTypes   []kind  `json:"exchange_types"`
	Mechanisms      []kind  `json:"auth_mechanisms"`
	Contexts        []mount `json:"contexts"`
	churnJSON
}

func (r *request) nodes() (nodes []nodeJSON, err error) {
	overview, err := r.caller.Overview(control.None{})
	if err := cmp.Or(r.caller.MayMonitor(), err); err != nil || overview.Group == nil {
		return nil, err
	}
	for _, member := range overview.Group.Members {
		node := nodeJSON{Name: r.nameOf(member), Type: "disc", Running: member.Reachable || member.Leader, Leader: member.Leader, Partitions: []string{}}
		if member.Leader {
			node.MemoryAlarm, node.DiskAlarm = slices.Contains(overview.Alarms, budget.LowOnMemory), slices.Contains(overview.Alarms, budget.LowOnDisk)
			node.leaderJSON, err = r.showLeader(&overview)
		}
		nodes = append(nodes, node)
	}
	return nodes, err
}

func (r *request) nameOf(member control.Member) string {
	if member.Leader {
		return r.api.config.Node
	}
	return member.Address
}

func (r *request) showLeader(overview *control.Overview) (*leaderJSON, error) {
	totals, err := r.caller.Totals()
	shown := &leaderJSON{
		Uptime: time.Since(overview.Since).Milliseconds(), PID: strconv.Itoa(os.Getpid()), Processors: runtime.GOMAXPROCS(0),
		RabbitMQVersion: amqp.CompatibleVersion, RatesMode: ratesMode, MemoryUsed: overview.Memory.Used, MemoryLimit: overview.Memory.Limit,
		DiskFree: overview.Disk.Limit - overview.Disk.Used, DiskFreeLimit: r.api.manager.DiskReserve(),
		ExchangeTypes: exchangeTypes(), Mechanisms: []kind{{"PLAIN", true}, {"AMQPLAIN", true}}, Contexts: r.mounts(), churnJSON: r.showChurn(&totals),
	}
	shown.SocketsUsed, shown.SocketsTotal = r.api.manager.Sockets()
	// A system with no /proc leaves these out.
	if process, err := procfs.Self(); err == nil {
		limits, _ := process.Limits()
		shown.FilesUsed, _ = process.FileDescriptorsLen()
		shown.FilesTotal = limits.OpenFiles
	}
	return shown, err
}

// getNode also takes rabbit@host, which monitoring agents make up from the host that they
// were given. That is the member of that host name or, for the host in the request, the leader.
func (r *request) getNode() (*nodeJSON, error) {
	nodes, err := r.nodes()
	host, madeUp := strings.CutPrefix(r.name(), "rabbit@")
	for _, matches := range []func(nodeJSON) bool{
		func(n nodeJSON) bool { return n.Name == r.name() },
		func(n nodeJSON) bool {
			return madeUp && firstLabel(strings.TrimPrefix(n.Name, "warren@")) == firstLabel(host)
		},
		func(n nodeJSON) bool { return madeUp && n.Leader && firstLabel(r.Host) == firstLabel(host) },
	} {
		if i := slices.IndexFunc(nodes, matches); i >= 0 {
			return &nodes[i], nil
		}
	}
	return nil, cmp.Or(err, notFound("no node '%s'", r.name()))
}

func firstLabel(address string) string {
	label, _, _ := strings.Cut((&url.URL{Host: address}).Hostname(), ".")
	return label
}

// replicaJSON is a member, as the status of a quorum queue shows it.
type replicaJSON struct {
	Name       string `json:"Node Name"`
	State      string `json:"Raft State"`
	Membership string `json:"Membership"`
	Commit     uint64 `json:"Commit Index"`
	Term       uint64 `json:"Term"`
}

// quorumStatus is the same for every queue, since they share one log.
func (r *request) quorumStatus() (replicas []replicaJSON, err error) {
	_, absent := r.caller.Queue(r.vhost(), r.name())
	group, err := r.caller.Group(control.None{})
	for _, member := range group.Members {
		replica := replicaJSON{r.nameOf(member), "follower", "voter", group.Commit - min(member.Lag, group.Commit), group.Term}
		if member.Leader {
			replica.State = "leader"
		} else if !member.Reachable {
			replica.State = "noproc"
		}
		if !member.Voter {
			replica.Membership = "promotable"
		}
		replicas = append(replicas, replica)
	}
	return replicas, cmp.Or(absent, err)
}

// rebalance has nothing to do, since one member leads every queue.
func (r *request) rebalance() error { return r.caller.MayAdminister() }
