package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"
)

const (
	rlsMethod      = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
	extAuthzMethod = "/envoy.service.auth.v3.Authorization/Check"

	window = 1 << 30
)

// grpcFrame encodes a message with gRPC's five-byte prefix.
func grpcFrame(message proto.Message) []byte {
	body, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 5, 128), message)
	if err != nil {
		panic(err)
	}
	binary.BigEndian.PutUint32(body[1:], uint32(len(body)-5))
	return body
}

// counterFor reads the verdict from the first field of a response, which is where both protocols have it.
func (t *tally) counterFor(response []byte) *int {
	switch {
	case len(response) < 7:
		return &t.errors
	// overall_code is OK, or status.code is.
	case bytes.Equal(response[5:7], []byte{0x08, 1}), bytes.HasPrefix(response[5:], []byte{0x0a, 2, 0x08, 0}):
		return &t.allowed
	case bytes.Equal(response[5:7], []byte{0x08, 2}):
		return &t.denied
	default:
		return &t.errors
	}
}

type call struct {
	start   time.Time
	counter *int
}

// grpcClient keeps a fixed number of calls in flight on one connection.
type grpcClient struct {
	framer  *http2.Framer
	headers []hpack.HeaderField
	encoder *hpack.Encoder
	block   bytes.Buffer
	calls   map[uint32]call
	nextID  uint32
	// credit is what is left of the server's flow-control window.
	credit  int
	unacked uint32
	tally   *tally
}

func driveGRPC(conn net.Conn, l *load, r *requests, until time.Time, t *tally) error {
	in, out := bufio.NewReaderSize(conn, 1<<16), bufio.NewWriterSize(conn, 1<<16)
	c := &grpcClient{framer: http2.NewFramer(out, in), calls: map[uint32]call{}, nextID: 1, credit: 65535, tally: t}
	c.framer.SetReuseFrames()
	c.encoder = hpack.NewEncoder(&c.block)
	c.headers = []hpack.HeaderField{
		{Name: ":method", Value: "POST"}, {Name: ":scheme", Value: "http"}, {Name: ":path", Value: l.method},
		{Name: ":authority", Value: "rls"}, {Name: "content-type", Value: "application/grpc"}, {Name: "te", Value: "trailers"},
	}

	// Writes go to a bufio.Writer, whose first error Flush returns.
	_, _ = out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings()
	_ = c.framer.WriteWindowUpdate(0, window)
	for {
		if in.Buffered() == 0 {
			now := time.Now()
			if now.After(until) && len(c.calls) == 0 {
				return nil
			}
			for now.Before(until) && len(c.calls) < l.inFlight && c.credit > 4096 {
				c.send(now, r.pick())
			}
			if err := out.Flush(); err != nil {
				return err
			}
		}
		if err := c.receive(); err != nil {
			return err
		}
	}
}

func (c *grpcClient) send(now time.Time, body []byte) {
	// Once HPACK's table has the headers, they encode to the same bytes each time.
	if c.nextID <= 3 {
		c.block.Reset()
		for _, h := range c.headers {
			_ = c.encoder.WriteField(h)
		}
	}
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.nextID, BlockFragment: c.block.Bytes(), EndHeaders: true})
	_ = c.framer.WriteData(c.nextID, true, body)
	c.credit -= len(body)
	c.calls[c.nextID] = call{start: now, counter: &c.tally.errors}
	c.nextID += 2
}

func (c *grpcClient) receive() error {
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.DataFrame:
		if pending, ok := c.calls[id]; ok && len(f.Data()) > 0 {
			c.calls[id] = call{pending.start, c.tally.counterFor(f.Data())}
		}
		if c.unacked += f.Length; c.unacked > window/2 {
			_ = c.framer.WriteWindowUpdate(0, c.unacked)
			c.unacked = 0
		}
	case *http2.HeadersFrame:
		if f.StreamEnded() {
			c.finish(id)
		}
	case *http2.RSTStreamFrame:
		c.finish(id)
	case *http2.WindowUpdateFrame:
		if id == 0 {
			c.credit += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			_ = c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.framer.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server closed the connection: %v", f.ErrCode)
	}
	return nil
}

func (c *grpcClient) finish(id uint32) {
	if done, ok := c.calls[id]; ok {
		delete(c.calls, id)
		c.tally.latencies = append(c.tally.latencies, time.Since(done.start))
		*done.counter++
	}
}
