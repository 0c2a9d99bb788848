package core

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
	// A host may try freeGuesses wrong passwords for a user, and then one each guessInterval.
	freeGuesses   = 10
	guessInterval = 5 * time.Second
	maxGuessers   = 4096
)

// ErrTooManyGuesses refuses a login whatever its password, so that the answer tells nothing.
var ErrTooManyGuesses = errors.New("too many wrong passwords for this user have come from this address")

// guesses slows the guessing of passwords. It counts by host and user, so that nobody can lock a user out from elsewhere.
type guesses struct {
	mu       sync.Mutex
	guessers map[guesser]*guessRecord
}

type guesser struct {
	host netip.Addr
	user uint64
}

type guessRecord struct {
	allowance *rate.Limiter
	// recent passwords do not count again: clients that retry stale ones must not lock out their neighbours.
	recent [4]uint64
}

var guessSeed = maphash.MakeSeed()

func guesserAt(address, user string) guesser {
	parsed, _ := netip.ParseAddrPort(address) // addresses that are not IP count as one
	return guesser{parsed.Addr(), maphash.String(guessSeed, user)}
}

// admit counts an attempt, and reports whether its outcome may be told.
func (g *guesses) admit(who guesser, password string, right bool, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	record := g.guessers[who]
	if record != nil && record.allowance.TokensAt(now) < 1 {
		return false
	}
	if right {
		return true
	}
	if record == nil {
		record = g.add(who)
	}
	if digest := maphash.String(guessSeed, password); !slices.Contains(record.recent[:], digest) {
		copy(record.recent[1:], record.recent[:])
		record.recent[0] = digest
		record.allowance.AllowN(now, 1)
	}
	return true
}

func (g *guesses) add(who guesser) *guessRecord {
	if g.guessers == nil {
		g.guessers = map[guesser]*guessRecord{}
	}
	for other := range g.guessers { // in random order, so that nobody chooses who is forgotten
		if len(g.guessers) < maxGuessers {
			break
		}
		delete(g.guessers, other)
	}
	g.guessers[who] = &guessRecord{allowance: rate.NewLimiter(rate.Every(guessInterval), freeGuesses)}
	return g.guessers[who]
}
