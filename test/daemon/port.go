package daemon

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Linux gives outgoing connections ports from 32768 up. Below that, none can
// take a server's port while the server restarts.
const lowestPort, highestPort = 16000, 32767

var handedOut sync.Map

// FreePort finds a loopback port that nothing listens on, and never the same one twice.
func FreePort() int {
	for {
		port := lowestPort + rand.IntN(highestPort-lowestPort)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Listening returns an error until something accepts connections at address.
func Listening(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
