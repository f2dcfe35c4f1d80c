package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// FreeAddr reserves a loopback address, "127.0.0.1:PORT", until the test ends.
//
// The port lies below the range that the kernel gives to outgoing connections, and a UDP socket
// on the same number keeps other tests off it. So it is still free when a killed server restarts.
func FreeAddr(t T) string {
	t.Helper()
	var addr string
	Eventually(t, func() error {
		addr = "127.0.0.1:" + strconv.Itoa(12000+rand.IntN(18000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = claim.Close() })
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return addr
}

// Port returns the port of an address that FreeAddr made.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
