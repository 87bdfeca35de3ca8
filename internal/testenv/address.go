package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// FreeAddress returns a loopback address for a server that must know its own before it starts. Its port is below those
// that the system hands out, so no other test's connection takes it first, or while the server restarts.
func FreeAddress() (address string, err error) {
	for range 100 {
		var socket net.Listener
		address = fmt.Sprint("127.0.0.1:", 10000+rand.N(22000))
		socket, err = net.Listen("tcp", address)
		if err == nil {
			return address, socket.Close()
		}
	}
	return "", err
}
