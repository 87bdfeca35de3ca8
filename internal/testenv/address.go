package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims keeps the sockets of claim from the garbage collector, which would close them.
var claims sync.Map

// FreeAddress returns a loopback address for a server that must know its own before it starts, or that restarts. No other
// test gets it while this process lives, and its port is below those that the system hands out.
func FreeAddress() (address string, err error) {
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", 10000+rand.N(22000))
		if err = claim(address); err == nil {
			return address, nil
		}
	}
	return "", err
}

// claim holds the UDP port of the same number, which tells every test process that the address is taken.
func claim(address string) error {
	held, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	claims.Store(address, held)
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return socket.Close()
}
