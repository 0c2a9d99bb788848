package auth

import (
	"errors"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A host may try freeFailures wrong passwords for a user, and then one each failureInterval.
	freeFailures    = 10
	failureInterval = 5 * time.Second
	maxClients      = 4096
)

// ErrTooManyGuesses refuses a login whatever its password, so that the answer tells nothing.
var ErrTooManyGuesses = errors.New("too many wrong passwords for this user have come from this address")

// throttle slows the guessing of passwords. It counts by host and user, so that nobody can lock a user out from elsewhere.
type throttle struct {
	mu      sync.Mutex
	clients map[client]*failures
}

type client struct {
	host netip.Addr
	user uint64
}

type failures struct {
	allowance *rate.Limiter
	// recent passwords do not count again: clients that retry stale ones must not lock out their neighbours.
	recent [4]uint64
}

var hashSeed = maphash.MakeSeed()

func clientAt(address, user string) client {
	parsed, _ := netip.ParseAddrPort(address) // addresses that are not IP count as one
	return client{parsed.Addr(), maphash.String(hashSeed, user)}
}

// admit counts an attempt, and reports whether its outcome may be told.
func (t *throttle) admit(who client, password string, right bool, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	record := t.clients[who]
	if record != nil && record.allowance.TokensAt(now) < 1 {
		return false
	}
	if right {
		return true
	}
	if record == nil {
		record = t.add(who)
	}
	if digest := maphash.String(hashSeed, password); !slices.Contains(record.recent[:], digest) {
		copy(record.recent[1:], record.recent[:])
		record.recent[0] = digest
		record.allowance.AllowN(now, 1)
	}
	return true
}

func (t *throttle) add(who client) *failures {
	if t.clients == nil {
		t.clients = map[client]*failures{}
	}
	for other := range t.clients { // in random order, so that nobody chooses who is forgotten
		if len(t.clients) < maxClients {
			break
		}
		delete(t.clients, other)
	}
	t.clients[who] = &failures{allowance: rate.NewLimiter(rate.Every(failureInterval), freeFailures)}
	return t.clients[who]
}
