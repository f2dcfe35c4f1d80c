package frontend

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/weir-dev/weir/internal/frontend/budget"
)

const (
	// http1Bytes is the memory of a connection with no input: a goroutine's stack and small buffers.
	http1Bytes = 24 << 10
	// slowCallBytes is what fasthttp sets aside for a call, and keeps while it waits for the rest.
	slowCallBytes = MaxHeaderBytes + MaxBodyBytes
	// keptBytes is the most input whose buffers fasthttp may keep for other calls.
	keptBytes = 16 << 10
	// deadlineSlack is by how much a deadline must change to be worth moving its timer.
	deadlineSlack = 100 * time.Millisecond
)

var errShed = errors.New("the connection was shed for want of memory")

// inputBytes estimates the memory that some HTTP/1 takes once it is parsed.
// A line may become a header, and a comma or a slash an item of a list.
func inputBytes(p []byte) int64 {
	count := func(c byte) int { return bytes.Count(p, []byte{c}) }
	return int64(budget.Copies*len(p) + headerBytes*count('\n') + budget.ItemBytes*(count(',')+count('/')))
}

// decisionConn charges the budget for what fasthttp reads from one connection.
//
// Between calls fasthttp keeps no buffer, and reads a single byte. This connection
// reads ahead, so that the byte costs no system call of its own.
type decisionConn struct {
	net.Conn
	budget    *budget.Conn
	handshake *handshakeConn
	ahead     *bufio.Reader
	call      budget.Call

	// buffers and input are charged. lastRead is the part of input that came from the last read.
	buffers, input, lastRead int64
	// unparsed counts the bytes that fasthttp has read, less those of the calls that it has parsed.
	unparsed int
	// arriving is true from a call's first read until it is answered.
	arriving bool
	// readBy is the deadline that fasthttp wants for reads. The socket has readArmed and writeArmed.
	readBy, readArmed, writeArmed time.Time
}

func newDecisionConn(c *budget.Conn, config *tls.Config) *decisionConn {
	d := &decisionConn{Conn: c, budget: c}
	if config != nil {
		d.handshake = &handshakeConn{Conn: c}
		d.Conn = tls.Server(d.handshake, config)
	}
	d.ahead = bufio.NewReader(d.Conn)
	return d
}

func (c *decisionConn) Read(p []byte) (int, error) {
	switch {
	case !c.arriving && len(p) == 1:
		c.setCharge(0, 0)
		c.unparsed = 0
	case c.ahead.Buffered() == 0:
		c.setCharge(slowCallBytes, c.input)
	}
	if c.ahead.Buffered() == 0 && moved(&c.readArmed, c.readBy) {
		if err := c.Conn.SetReadDeadline(c.readBy); err != nil {
			return 0, err
		}
	}
	if c.budget.Shed() {
		return 0, errShed
	}
	n, err := c.ahead.Read(p)
	if c.handshake != nil {
		c.handshake.finish()
		c.handshake = nil
	}
	if errors.Is(err, io.EOF) && c.arriving {
		// On a plain EOF fasthttp would skip refuseUnreadable, and pool the call's buffers however large.
		err = io.ErrUnexpectedEOF
	}
	c.arriving = true
	c.unparsed += n
	if len(p) > 1 {
		c.lastRead = inputBytes(p[:n])
		c.setCharge(c.buffers, c.input+c.lastRead)
	}
	return n, err
}

// SetReadDeadline takes effect when the socket is next read. fasthttp sets two
// deadlines for each call, and most calls arrive whole under the first.
func (c *decisionConn) SetReadDeadline(t time.Time) error {
	c.readBy = t
	return nil
}

func (c *decisionConn) SetWriteDeadline(t time.Time) error {
	if !moved(&c.writeArmed, t) {
		return nil
	}
	return c.Conn.SetWriteDeadline(t)
}

// moved updates an armed deadline if the wanted one is too far from it.
func moved(armed *time.Time, wanted time.Time) bool {
	if wanted.Sub(*armed).Abs() < deadlineSlack {
		return false
	}
	*armed = wanted
	return true
}

// resume lets the connection be used again if it was shed, which also replaced its deadlines.
func (c *decisionConn) resume() {
	if c.budget.Shed() {
		c.readArmed, c.writeArmed = time.Time{}, time.Time{}
		c.budget.Resume()
	}
}

func (c *decisionConn) setCharge(buffers, input int64) {
	if change := buffers + input - c.buffers - c.input; change != 0 {
		c.budget.Charge(change)
	}
	c.buffers, c.input = buffers, input
}

// admit begins a call that has arrived whole. The caller must then finish it, admitted or not.
func (c *decisionConn) admit(request *fasthttp.Request) bool {
	h := &request.Header
	c.unparsed -= len(h.Method()) + len(h.RequestURI()) + len(h.Protocol()) + len("  \r\n") + len(h.RawHeaders()) + len(request.Body())
	var buffers int64
	if c.unparsed > 0 {
		// fasthttp keeps its buffer while that has some of the next call.
		buffers = MaxHeaderBytes
	}
	c.setCharge(buffers, c.input)
	c.call = c.budget.NewCall(context.Background())
	c.call.WatchSocket = true
	// The call has the connection to itself, and runs on its goroutine.
	if !c.call.Admit(c.budget.Idle()+c.buffers, c.input) {
		return false
	}
	c.resume()
	return true
}

// finish ends a call whose answer is ready to be written.
func (c *decisionConn) finish(request *fasthttp.Request) {
	if c.input > keptBytes {
		dropBuffers(request)
	}
	c.call.End()
	c.arriving = false
	// Only the last read can hold any of the next call.
	c.setCharge(c.buffers, min(c.input, c.lastRead))
}

// abandon drops a call that could not be read, so that the connection can still answer it.
func (c *decisionConn) abandon(request *fasthttp.Request) {
	dropBuffers(request)
	c.setCharge(0, 0)
	c.resume()
}

// dropBuffers empties a request of all but what shapes its answer.
func dropBuffers(request *fasthttp.Request) {
	method, protocol := string(request.Header.Method()), string(request.Header.Protocol())
	*request = fasthttp.Request{}
	request.Header.SetMethod(method)
	request.Header.SetProtocol(protocol)
}
