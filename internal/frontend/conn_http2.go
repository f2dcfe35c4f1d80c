package frontend

import (
	"encoding/binary"
	"net"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weir-dev/weir/internal/frontend/budget"
)

const (
	// http2Bytes is the memory of an idle connection: its goroutines, buffers and header tables.
	http2Bytes = 112 << 10
	// reflectionBytes covers the descriptors with which gRPC reflection answers a few bytes.
	reflectionBytes = 1 << 20
	// yieldBytes is how much a connection reads before it lets its handlers catch up.
	yieldBytes = 1 << 20
)

// http2Conn charges the budget for each stream, from its first frame until its last is written.
//
// The HTTP/2 servers have no such hook. They take in headers and a window of data
// for a stream before any handler runs, and keep them after it has returned for
// as long as the peer reads no reply. So this connection follows the frames that
// pass in both directions, and changes none.
type http2Conn struct {
	net.Conn
	budget *budget.Conn
	// maxData is the most that the server's flow control lets all streams' data take.
	maxData int64
	in, out frameScanner
	headers *hpack.Decoder
	// sinceYield is what has been charged since the reader last yielded.
	sinceYield int64

	mu      sync.Mutex
	streams map[uint32]streamBytes
	newest  uint32
	// open sums the streams. reset sums those that the peer ended during a write, behind which their replies are queued.
	open, reset streamBytes
	// decoded is the memory of the headers in the frame that is being read.
	decoded int64
	charged int64
	writing bool
}

type streamBytes struct{ head, data int64 }

func (s *streamBytes) add(other streamBytes, sign int64) {
	s.head += sign * other.head
	s.data += sign * other.data
}

// newHTTP2Conn follows conn, from which the peer's preface is still to be read.
func newHTTP2Conn(conn net.Conn, charged *budget.Conn, maxData int64) *http2Conn {
	c := &http2Conn{Conn: conn, budget: charged, maxData: maxData, streams: map[uint32]streamBytes{}}
	c.in.skip = len(http2.ClientPreface)
	c.headers = hpack.NewDecoder(4096, func(f hpack.HeaderField) {
		c.decoded += int64(headerBytes + len(f.Name) + 2*len(f.Value))
		if f.Name == ":path" && strings.Contains(f.Value, "grpc.reflection.") {
			c.decoded += reflectionBytes
		}
	})
	c.headers.SetMaxStringLength(2 * MaxHeaderBytes)
	return c
}

func (c *http2Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.received(p[:n]) {
		return 0, errShed
	}
	return n, err
}

// received charges for input before the server sees it, and reports whether the server may go on.
func (c *http2Conn) received(p []byte) bool {
	c.mu.Lock()
	c.in.scan(p, c.receivedPart)
	growth := c.unlockAndCharge()
	if c.sinceYield += max(growth, 0); c.sinceYield > yieldBytes {
		c.sinceYield = 0
		runtime.Gosched()
	}
	return !c.budget.Shed()
}

func (c *http2Conn) receivedPart(f *frameScanner, part []byte) {
	id := f.stream()
	var more streamBytes
	switch f.kind() {
	case http2.FrameHeaders, http2.FrameContinuation:
		if id > c.newest {
			c.newest, c.streams[id], more.head = id, streamBytes{}, budget.CallBytes
		}
		// The server ends the connection over a block that does not decode.
		_, _ = c.headers.Write(f.headerBlock(part))
		if f.left == 0 && f.has(http2.FlagHeadersEndHeaders) {
			_ = c.headers.Close()
		}
		// The bytes themselves count too, since the decoders keep a field until it is whole.
		more.head += c.decoded + int64(budget.Copies*len(part))
		c.decoded = 0
	case http2.FrameData:
		more.data = int64(budget.Copies * len(part))
	case http2.FrameRSTStream:
		if ended := c.end(id); c.writing {
			c.reset.add(ended, 1)
		}
		return
	default:
		return
	}
	if s, ok := c.streams[id]; ok {
		s.add(more, 1)
		c.streams[id] = s
		c.open.add(more, 1)
	}
}

func (c *http2Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	c.writing = true
	c.mu.Unlock()
	n, err := c.Conn.Write(p)
	c.mu.Lock()
	c.writing, c.reset = false, streamBytes{}
	c.out.scan(p[:n], c.sentPart)
	c.unlockAndCharge()
	return n, err
}

func (c *http2Conn) sentPart(f *frameScanner, _ []byte) {
	kind := f.kind()
	if kind == http2.FrameRSTStream || (kind == http2.FrameHeaders || kind == http2.FrameData) && f.has(http2.FlagDataEndStream) {
		c.end(f.stream())
	}
}

// Consumed ends the charge for n bytes of a stream's data, which its handler has done with.
func (c *http2Conn) Consumed(id uint32, n int64) {
	c.mu.Lock()
	if s, ok := c.streams[id]; ok {
		less := streamBytes{data: min(budget.Copies*n, s.data)}
		s.add(less, -1)
		c.streams[id] = s
		c.open.add(less, -1)
	}
	c.unlockAndCharge()
}

func (c *http2Conn) end(id uint32) streamBytes {
	s := c.streams[id]
	delete(c.streams, id)
	c.open.add(s, -1)
	return s
}

// unlockAndCharge unlocks the connection, and brings its charge up to date.
func (c *http2Conn) unlockAndCharge() (growth int64) {
	total := c.open.head + c.reset.head + min(c.open.data+c.reset.data, c.maxData)
	growth, c.charged = total-c.charged, total
	c.mu.Unlock()
	if growth != 0 {
		c.budget.Charge(growth)
	}
	return growth
}

// frameScanner finds the frames in one direction of a connection, however its bytes are split.
type frameScanner struct {
	// skip is the number of bytes to pass over before the first frame.
	skip   int
	header [9]byte
	filled int
	// left is how much of the frame's payload follows the current part.
	left    int
	padding int
}

// scan calls visit with each part of a payload that p holds, and once for a frame that has none.
func (f *frameScanner) scan(p []byte, visit func(f *frameScanner, part []byte)) {
	skipped := min(f.skip, len(p))
	f.skip, p = f.skip-skipped, p[skipped:]
	for len(p) > 0 {
		if f.filled < len(f.header) {
			n := copy(f.header[f.filled:], p)
			f.filled, p = f.filled+n, p[n:]
			if f.filled < len(f.header) {
				return
			}
			f.left, f.padding = f.length(), 0
		}
		n := min(f.left, len(p))
		f.left -= n
		visit(f, p[:n])
		p = p[n:]
		if f.left == 0 {
			f.filled = 0
		}
	}
}

func (f *frameScanner) length() int               { return int(binary.BigEndian.Uint32(f.header[:]) >> 8) }
func (f *frameScanner) kind() http2.FrameType     { return http2.FrameType(f.header[3]) }
func (f *frameScanner) has(flag http2.Flags) bool { return http2.Flags(f.header[4]).Has(flag) }
func (f *frameScanner) stream() uint32            { return binary.BigEndian.Uint32(f.header[5:]) &^ (1 << 31) }

// headerBlock strips the padding and the priority from a part of a frame of headers.
func (f *frameScanner) headerBlock(part []byte) []byte {
	if f.kind() == http2.FrameContinuation || len(part) == 0 {
		return part
	}
	offset, prefix := f.length()-f.left-len(part), 0
	if f.has(http2.FlagHeadersPadded) {
		prefix++
		if offset == 0 {
			f.padding = int(part[0])
		}
	}
	if f.has(http2.FlagHeadersPriority) {
		prefix += 5
	}
	end := min(max(f.length()-f.padding-offset, 0), len(part))
	return part[min(max(prefix-offset, 0), end):end]
}
