package core

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/journal"
)

// tokenPrefix and a token's hash are the key of a storedToken. It came with feature level 2.
const tokenPrefix = "token/"

const (
	tokenLifetime = 12 * time.Hour
	// maxTokens is for each user. One more ends the oldest.
	maxTokens = 32
)

// storedToken is a login of the console. Whoever reads it can neither use it nor test a guess at the password.
type storedToken struct {
	User string `json:"user"`
	// Local says that it works only for a client on the leader's machine.
	Local  bool      `json:"local,omitempty"`
	Issued time.Time `json:"issued"`
	// Seal ties it to the password that it was issued for.
	Seal []byte `json:"seal"`
}

// tokens are the console's logins, by key. The lock comes after Broker.mu, and before the log's batch.
type tokens struct {
	mu    sync.Mutex
	byKey map[string]storedToken
}

func tokenKey(token string) string {
	sum := sha256.Sum256([]byte(token))
	return tokenPrefix + hex.EncodeToString(sum[:])
}

// IssueToken returns a secret that stands for the login under this leader and later ones.
func (l *Login) IssueToken(local bool) string {
	b, token := l.broker, rand.Text()
	issued := storedToken{l.Name, local, time.Now(), b.authenticator.Seal(l.Identity, token)}
	b.tokens.mu.Lock()
	defer b.tokens.mu.Unlock()
	oldest, count := "", 0
	for key, other := range b.tokens.byKey {
		if time.Since(other.Issued) > tokenLifetime {
			b.forgetToken(key)
		} else if other.User == l.Name {
			count++
			if oldest == "" || other.Issued.Before(b.tokens.byKey[oldest].Issued) {
				oldest = key
			}
		}
	}
	if count >= maxTokens {
		b.forgetToken(oldest)
	}
	b.tokens.byKey[tokenKey(token)] = issued
	if b.canLogExtras() {
		value, _ := json.Marshal(issued) // it has nothing that could fail
		b.log.Begin().Set(tokenKey(token), value)
		b.log.End()
	}
	return token
}

// TokenLogin returns the login that a token stands for, or nil if it has ended. It also reports whether the token is a local one.
func (b *Broker) TokenLogin(token string) (login *Login, local bool) {
	b.tokens.mu.Lock()
	issued, found := b.tokens.byKey[tokenKey(token)]
	b.tokens.mu.Unlock()
	if !found || time.Since(issued.Issued) > tokenLifetime {
		return nil, false
	}
	identity, err := b.authenticator.Resume(issued.User, issued.Local)
	if err != nil || issued.Seal == nil || !hmac.Equal(issued.Seal, b.authenticator.Seal(identity, token)) {
		return nil, false
	}
	return &Login{Identity: identity, broker: b}, issued.Local
}

// RevokeToken ends a token. That is safe once the ticket is committed.
func (b *Broker) RevokeToken(token string) journal.Ticket {
	b.tokens.mu.Lock()
	defer b.tokens.mu.Unlock()
	if _, found := b.tokens.byKey[tokenKey(token)]; !found {
		return 0
	}
	return b.forgetToken(tokenKey(token))
}

// forgetToken needs the tokens' lock.
func (b *Broker) forgetToken(key string) journal.Ticket {
	delete(b.tokens.byKey, key)
	if b.log.Level() < journal.Level2 {
		return 0
	}
	b.log.Begin().Unset(key)
	return b.log.End()
}

// revokeTokens ends a user's tokens once the change is made, so that none comes back with the old password.
func (c *Change) revokeTokens(user string) {
	b := c.broker
	c.after = append(c.after, func() {
		b.tokens.mu.Lock()
		defer b.tokens.mu.Unlock()
		for key, issued := range b.tokens.byKey {
			if issued.User == user {
				b.forgetToken(key)
			}
		}
	})
}

func (b *Broker) restoreTokens(entries []storedEntry) {
	b.tokens.byKey = make(map[string]storedToken, len(entries))
	for _, entry := range entries {
		var issued storedToken
		if err := json.Unmarshal(entry.value, &issued); err != nil {
			b.cannotRestore(entry.key, err)
			continue
		}
		b.tokens.byKey[entry.key] = issued
	}
}
