package daemon

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Linux gives outgoing connections ports from 32768 up. Below that, none can
// take a server's port while the server restarts.
const lowestPort, highestPort = 16000, 32767

// claims keeps the sockets that reserve ports from being collected and closed.
var claims sync.Map

// FreePort finds a loopback port that nothing listens on, and reserves it until this process
// ends: no other call returns it, here or in a test program that runs at the same time.
func FreePort() int {
	for {
		port := lowestPort + rand.IntN(highestPort-lowestPort)
		// Like a port, an abstract socket's name belongs to the network namespace.
		claim, err := net.ListenPacket("unixgram", "@warren-test-port-"+strconv.Itoa(port))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			panic(err)
		}
		claims.Store(port, claim)
		if canListen(port) {
			return port
		}
	}
}

func canListen(port int) bool {
	// A child that was forked meanwhile would hold the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", Loopback(port))
	return err == nil && listener.Close() == nil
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
