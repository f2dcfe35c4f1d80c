// Package nonblock reads and writes TCP connections without telling Go's
// scheduler that the system call may block, which on these sockets it cannot.
//
// Told so, the scheduler wakes its monitor, and hands the goroutine's processor
// to another thread whenever a call takes 20 µs, as a write often does. That
// costs a busy enforcer about a tenth of its CPU time. Waiting for a socket,
// deadlines and closing stay with package net.
package nonblock

import "net"

// Listener returns a listener whose connections have been through Conn.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return Conn(c), err
}
