package node

import (
	"bytes"
	"crypto/hmac"
	"errors"
	"io"
	"net/http"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/replica"
)

// ownEndpoints are answered by every node, with or without a leader.
func (n *Node) ownEndpoints() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		control.HealthPath:    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") },
		control.ReadyPath:     n.serveReady,
		control.NodePath:      n.serveNode,
		control.BootstrapPath: n.serveBootstrap,
	}
}

// Ready says why the node should not be sent clients, or nil if it should.
func (n *Node) Ready() error {
	local, _ := n.localBroker()
	switch view, _ := n.replica.View(); {
	case n.draining.Load() || n.ctx.Err() != nil:
		return errStopping
	case view.Group == "":
		return errNoGroup
	case view.Leading && local == nil:
		return errors.New("this node leads, and is opening its broker")
	case view.CaughtUp:
		return nil
	case view.Leader != "":
		return errors.New("this node is catching up")
	case view.Quorate:
		return errNoLeader
	}
	return errNoMajority
}

func (n *Node) serveReady(w http.ResponseWriter, _ *http.Request) {
	if err := n.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (n *Node) serveNode(w http.ResponseWriter, _ *http.Request) {
	view, _ := n.replica.View()
	writeJSON(w, http.StatusOK, control.Node{
		Address: n.address, Version: n.config.Version, Group: view.Group, Leader: view.Leader, Nonce: n.nonce,
		Level: uint32(view.Level), MaxLevel: uint32(journal.MaxLevel),
	})
}

func (n *Node) serveBootstrap(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "a grant must be posted", http.StatusMethodNotAllowed)
		return
	}
	grant, _ := io.ReadAll(io.LimitReader(r.Body, 256)) // A grant that is cut short is wrong.
	if n.keys == nil || !hmac.Equal(bytes.TrimSpace(grant), []byte(control.BootstrapGrant(n.keys.Secret(), n.nonce))) {
		http.Error(w, "the grant is wrong", http.StatusForbidden)
		return
	}
	switch err := n.replica.Bootstrap(); {
	case errors.Is(err, replica.ErrHasData):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
