package node

import (
	"net"
	"net/http"
)

// ServeAMQP and PublicHandler let tests be clients at addresses that they do not have.
func (n *Node) ServeAMQP(conn net.Conn) {
	if serve := n.serveAMQP(conn); serve != nil {
		serve()
	}
}

func (n *Node) PublicHandler() http.Handler { return n.publicHandler() }

var ClientAddress = clientAddress
