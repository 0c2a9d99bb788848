package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"
)

// headStart is how long a node's Location is tried alone, before its name is tried too.
const headStart = 200 * time.Millisecond

// errTriedAlready spares a node that is slow, or has refused, a second handshake when its name leads to its Location.
var errTriedAlready = errors.New("the name leads to the location")

// attempt is the outcome of a connection and its TLS handshake.
type attempt struct {
	target string
	conn   *Conn
	err    error
}

// Dial connects to a node and returns once it has accepted the hello. It tries the node's name and its
// Location side by side, since either may be out of date. A hello has effects, so it sends one at a time.
func (k *Keyring) Dial(ctx context.Context, address string, hello Hello) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	tried, running := map[string]bool{"": true}, 0
	var location string
	try := func(target string) {
		if !tried[target] {
			tried[target] = true
			running++
			go k.attempt(ctx, target, location, attempts)
		}
	}
	var failure error
	for turnOfName := time.After(headStart); ; {
		var learnt <-chan struct{}
		location, learnt = k.Locations.find(address)
		try(location)
		if running == 0 {
			try(address)
		}
		if running == 0 {
			return nil, failure
		}
		select {
		case <-ctx.Done():
			return nil, cmp.Or(failure, ctx.Err())
		case <-learnt:
		case <-turnOfName:
			try(address)
		case ended := <-attempts:
			running--
			if errors.Is(ended.err, errTriedAlready) {
				continue
			}
			hello.Expects = ""
			if ended.target != address {
				hello.Expects = address
			}
			err := ended.greet(ctx, hello)
			if err == nil {
				return ended.conn, nil
			}
			// What a node has said explains more than that none was there.
			if _, refused := errors.AsType[Refusal](failure); !refused {
				failure = err
			}
		}
	}
}

func (k *Keyring) attempt(ctx context.Context, target, location string, results chan<- attempt) {
	conn, err := k.connect(ctx, target, location)
	select {
	case results <- attempt{target, conn, err}:
	case <-ctx.Done():
		if err == nil {
			conn.Abort()
		}
	}
}

func (k *Keyring) connect(ctx context.Context, target, location string) (*Conn, error) {
	socket, err := k.dial(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	if target != location && socket.RemoteAddr().String() == location {
		_ = socket.Close()
		return nil, errTriedAlready
	}
	conn := k.wrap(socket, tls.Client)
	err = conn.HandshakeContext(ctx)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = ErrWrongSecret
	}
	if err != nil {
		conn.Abort()
		return nil, err
	}
	return conn, nil
}

// greet sends the hello, and closes the connection unless it is accepted.
func (a attempt) greet(ctx context.Context, hello Hello) error {
	if a.err != nil {
		return a.err
	}
	stopWatching := context.AfterFunc(ctx, a.conn.Abort)
	err := a.conn.sendHello(hello)
	if !stopWatching() {
		err = ctx.Err()
	}
	if err != nil {
		a.conn.Abort()
		return err
	}
	a.conn.suit(hello.Purpose)
	return nil
}
