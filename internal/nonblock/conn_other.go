//go:build !linux

package nonblock

import "net"

// Conn returns c. Only Linux has system calls that a program may make directly.
func Conn(c net.Conn) net.Conn { return c }
