package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// maxLocations bounds what is remembered. The nodes that started longest ago are left to DNS.
const maxLocations = 32

// Location is the IP address that a node had in one run of its process.
type Location struct {
	IP netip.Addr `json:"ip"`
	// Started tells which of two is the later. It is in Unix milliseconds.
	Started int64 `json:"started"`
}

// Locations remembers where the nodes are, by their addresses. A pod returns with a new IP, and cluster DNS goes on
// serving the old one for half a minute. So in each hello both ends say where they are, and where they know the others to be.
// A location is only a hint, which Dial tries as well as the name. The zero value has no location of its own.
type Locations struct {
	file string
	// self is this node's address, and own its location. The IP is unset if the node listens on all.
	self    string
	own     Location
	unsaved chan struct{}

	mu      sync.Mutex
	known   map[string]Location
	changed chan struct{}
}

// OpenLocations starts with what Save left in a file, for a node that has an address and listens at bound.
func OpenLocations(file, address string, bound net.Addr) *Locations {
	l := &Locations{file: file, self: address, own: Location{Started: time.Now().UnixMilli()}, unsaved: make(chan struct{}, 1)}
	if ip := ipOf(bound); !ip.IsUnspecified() {
		l.own.IP = ip
	}
	var saved map[string]Location
	text, _ := os.ReadFile(file) //nolint:gosec // The path is a flag's. Without the file, the node has only DNS until it is told more.
	if json.Unmarshal(text, &saved) == nil {
		l.learn(saved)
	}
	return l
}

// Save keeps the file up to date until ctx ends, for a node that returns while DNS is out of date for all the others.
func (l *Locations) Save(ctx context.Context, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.unsaved:
		}
		l.mu.Lock()
		text, _ := json.Marshal(l.known) // It is plain data.
		l.mu.Unlock()
		if err := os.WriteFile(l.file, text, 0o600); err != nil {
			logger.Warn("saving the other nodes' IP addresses failed", "error", err)
		}
	}
}

func ipOf(address net.Addr) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed.Addr().Unmap()
}

// isName says that an address needs DNS.
func isName(address string) bool {
	_, err := netip.ParseAddrPort(address)
	return address != "" && err != nil
}

// share is what to tell a node that this one has reached, or was reached by, at local.
func (l *Locations) share(local net.Addr) map[string]Location {
	own := l.own
	if ip := ipOf(local); !own.IP.IsValid() && !ip.IsLoopback() {
		own.IP = ip
	}
	shared := map[string]Location{}
	if own.IP.IsValid() && isName(l.self) {
		shared[l.self] = own
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(shared, l.known)
	return shared
}

// learn keeps the later of two locations of a node.
func (l *Locations) learn(told map[string]Location) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for address, location := range told {
		if address == l.self || !location.IP.IsValid() || location.Started <= l.known[address].Started {
			continue
		}
		if l.known == nil {
			l.known = map[string]Location{}
		}
		l.known[address] = location
		if len(l.known) > maxLocations {
			delete(l.known, slices.MinFunc(slices.Collect(maps.Keys(l.known)), func(a, b string) int {
				return cmp.Compare(l.known[a].Started, l.known[b].Started)
			}))
		}
		if l.changed != nil {
			close(l.changed)
			l.changed = nil
		}
		chans.Signal(l.unsaved)
	}
}

// find returns a node's IP and port, or "" if they are not known, and a channel that is closed when more is learnt.
func (l *Locations) find(address string) (string, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	location, known := l.known[address]
	if !known {
		return "", l.changed
	}
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort(location.IP.String(), port), l.changed
}
