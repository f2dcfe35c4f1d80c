package nonblock

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Conn returns the quicker form of a TCP connection, and any other as it is.
func Conn(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return c
	}
	return &conn{
		TCPConn: tcp,
		reads:   newDirection("read", syscall.SYS_READ, raw.Read),
		writes:  newDirection("write", syscall.SYS_WRITE, raw.Write),
	}
}

type conn struct {
	*net.TCPConn
	reads, writes *direction
}

func (c *conn) Read(p []byte) (int, error) {
	c.reads.Lock()
	defer c.reads.Unlock()
	n, err := c.transfer(c.reads, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.writes.Lock()
	defer c.writes.Unlock()
	for written < len(p) && err == nil {
		var n int
		n, err = c.transfer(c.writes, p[written:])
		written += n
	}
	return written, err
}

// transfer moves some of p, once the socket is ready. Servers tell errors apart by their form, so that is package net's.
func (c *conn) transfer(d *direction, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.buffer = p
	err := d.await(d.attempt)
	d.buffer = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err)
	case d.errno != 0:
		err = os.NewSyscallError(d.name, d.errno)
	default:
		return d.moved, nil
	}
	return 0, &net.OpError{Op: d.name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// direction keeps a call's arguments and results, so that no call allocates a closure.
type direction struct {
	sync.Mutex
	name string
	// await repeats attempt whenever the socket is ready, until that returns true.
	await   func(attempt func(fd uintptr) bool) error
	attempt func(fd uintptr) bool

	buffer []byte
	moved  int
	errno  syscall.Errno
}

func newDirection(name string, trap uintptr, await func(func(uintptr) bool) error) *direction {
	d := &direction{name: name, await: await}
	d.attempt = func(fd uintptr) bool {
		for {
			//nolint:gosec // The kernel is given the slice's own address and length.
			n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&d.buffer[0])), uintptr(len(d.buffer)))
			if d.moved, d.errno = int(n), errno; errno != syscall.EINTR {
				return errno != syscall.EAGAIN
			}
		}
	}
	return d
}
