package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const secret = "a secret of sufficient length"

func secretFile(t *testing.T, secret string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func keyring(t *testing.T, secret string) *Keyring {
	t.Helper()
	keys, err := OpenKeyring(secretFile(t, secret))
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// listen hands the first connection to serve, and returns the address and serve's result.
func listen(t *testing.T, serve func(net.Conn) error) (string, <-chan error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	result := make(chan error, 1)
	go func() {
		socket, err := listener.Accept()
		if err == nil {
			defer socket.Close()
			err = serve(socket)
		}
		result <- err
	}()
	return listener.Addr().String(), result
}

type tapped struct {
	net.Conn
	seen bytes.Buffer
}

func (c *tapped) Read(p []byte) (int, error) { return io.TeeReader(c.Conn, &c.seen).Read(p) }

func TestNodesWithOneSecretTalkInPrivate(t *testing.T) {
	keys := keyring(t, secret)
	var wire tapped
	var hello Hello
	var text string
	address, served := listen(t, func(socket net.Conn) (err error) {
		wire.Conn = socket
		var conn *Conn
		conn, hello, err = keys.Receive(&wire)
		if err != nil {
			return err
		}
		if err := conn.Accept(); err != nil {
			return err
		}
		text, err = ReadJSON[string](conn)
		return err
	})
	conn, err := keyring(t, secret).Dial(t.Context(), address, Hello{Purpose: Raft, Group: "confidential", From: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Abort()
	if err := errors.Join(WriteJSON(conn, "confidential too"), <-served); err != nil {
		t.Fatal(err)
	}
	if hello.Group != "confidential" || hello.From != 2 || text != "confidential too" {
		t.Errorf("received %+v and %q", hello, text)
	}
	if bytes.Contains(wire.seen.Bytes(), []byte("confidential")) {
		t.Error("the traffic is readable")
	}
}

func TestACloseIsToldFromACut(t *testing.T) {
	keys := keyring(t, secret)
	for _, cut := range []bool{false, true} {
		address, _ := listen(t, func(socket net.Conn) error {
			conn, _, err := keys.Receive(socket)
			if err != nil {
				return err
			}
			if err := conn.Accept(); err != nil || cut {
				return err
			}
			return conn.Close()
		})
		conn, err := keys.Dial(t.Context(), address, Hello{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(conn); conn.WasCut() != cut || conn.WasLost() != cut {
			t.Errorf("WasCut is %t and WasLost %t after %v", conn.WasCut(), conn.WasLost(), err)
		}
		conn.Abort()
	}
}

func receiveOnly(keys *Keyring) func(net.Conn) error {
	return func(socket net.Conn) error {
		_, _, err := keys.Receive(socket)
		return err
	}
}

func TestCallerRefusesAnotherSecret(t *testing.T) {
	address, served := listen(t, receiveOnly(keyring(t, secret)))
	_, err := keyring(t, "another "+secret).Dial(t.Context(), address, Hello{})
	if !errors.Is(err, ErrWrongSecret) || <-served == nil {
		t.Errorf("got %v", err)
	}
}

func TestReceiverRefusesACallerWithoutTheSecret(t *testing.T) {
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate":    nil,
		"another cluster's": keyring(t, "another "+secret).tls.Certificates,
	} {
		t.Run(name, func(t *testing.T) {
			address, served := listen(t, receiveOnly(keyring(t, secret)))
			caller := keyring(t, secret)
			caller.tls.Certificates = certificates
			_, err := caller.Dial(t.Context(), address, Hello{})
			if refusal := <-served; err == nil || refusal == nil {
				t.Errorf("the caller got %v and the receiver %v", err, refusal)
			}
		})
	}
}

func TestAnotherProtocolVersionIsRefusedWithTheReason(t *testing.T) {
	address, _ := listen(t, receiveOnly(keyring(t, secret)))
	conn, err := tls.Dial("tcp", address, keyring(t, secret).tls)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := WriteJSON(conn, Hello{Version: protocolVersion + 1}); err != nil {
		t.Fatal(err)
	}
	if answer, err := ReadJSON[helloReply](conn); !strings.Contains(answer.Refusal, "version 2") {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestDialGivesUpOnASilentNode(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address, _ := listen(t, func(socket net.Conn) error {
		cancel()
		_, err := io.Copy(io.Discard, socket)
		return err
	})
	if _, err := keyring(t, secret).Dial(ctx, address, Hello{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	if _, err := OpenKeyring(secretFile(t, "short")); err == nil {
		t.Error("a short secret was accepted")
	}
	if _, err := ReadJSON[Hello](strings.NewReader("\xff\xff\xff\xff")); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("an oversized message gave %v", err)
	}
}

func TestTheSecretIsReadAgain(t *testing.T) {
	keys := keyring(t, "the old "+secret)
	if err := os.Rename(secretFile(t, "\uFEFF"+secret+"\r\n"), keys.file); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		address, served := listen(t, receiveOnly(keys))
		_, _ = keyring(t, secret).Dial(t.Context(), address, Hello{})
		if err := <-served; err != nil {
			t.Fatal(err)
		}
		_ = os.Remove(keys.file) // the last secret still serves
	}
}
