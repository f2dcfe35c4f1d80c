package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir-dev/weir/internal/body"
)

// ErrGRPCBody is why the body of a gRPC call is not read: a stream's messages may not end until the app has answered some.
var ErrGRPCBody = fmt.Errorf("%w: a gRPC call's messages are not read", body.ErrEncoding)

// Upload is a request's body, of which all or the beginning has been read.
// Reading it gives every byte that the client sent, and then frees the memory.
type Upload struct {
	// source has what is not in data. It is nil once it has ended, and end is then io.EOF or the reason.
	source io.Reader
	end    error

	// mu guards what follows. A transport may still be reading when the request ends.
	mu    sync.Mutex
	data  []byte
	claim claim
	freed bool
}

// Read reads a body of this length, or -1 if that is unknown, and returns it for the enforcer and for the app.
// If the Body has an error, the Upload is still whole: a Shadow policy must not keep it from the app. Close the Upload.
func (b *Buffers) Read(ctx context.Context, source io.Reader, length int64, header http.Header) (*body.Body, *Upload) {
	u := &Upload{source: source, claim: b.newClaim(ctx)}
	if err := u.fill(ctx, length); err != nil {
		return body.Failed(err), u
	}
	contentTypes := header["Content-Type"]
	if httpguts.HeaderValuesContainsToken(header["Connection"], "Content-Type") {
		// A proxy will drop the header, and some apps take a body without it for a form.
		contentTypes = append(slices.Clip(contentTypes), "application/x-www-form-urlencoded")
	}
	read := body.New(u.data, contentTypes, header["Content-Encoding"], b.maxBody)
	if size := read.DecodedSize(); size > smallBody && !u.claim.grow(ctx, int64(cap(u.data))+2*size) {
		return body.Failed(body.ErrNoMemory), u
	}
	return read, u
}

func (u *Upload) fill(ctx context.Context, length int64) error {
	b := u.claim.buffers
	slowAt := time.Now().Add(slowAfter)
	var scratch []byte
	for u.end == nil {
		have := int64(len(u.data))
		if max(length, have) > b.maxBody {
			return body.TooLarge(b.maxBody)
		}
		if len(u.data) == cap(u.data) {
			if !u.enlarge(ctx, length) {
				return body.ErrNoMemory
			}
			if time.Until(slowAt) < catchUp {
				slowAt = time.Now().Add(catchUp)
			}
		}
		free := u.data[have:cap(u.data)]
		var n int
		if u.claim.bytes == 0 {
			n, u.end = u.source.Read(free)
		} else {
			if scratch == nil {
				scratch = make([]byte, 2*smallBody)
			}
			read := startRead(u.source, scratch[:min(len(scratch), len(free))])
			if !b.await(read, slowAt) {
				u.source = io.MultiReader(read, u.source)
				return body.ErrNoMemory
			}
			n, u.end = copy(free, read.data), read.err
		}
		u.data = u.data[:len(u.data)+n]
	}
	u.source = nil
	if !errors.Is(u.end, io.EOF) {
		return body.ErrIncomplete
	}
	return nil
}

// enlarge doubles the buffer. It claims twice that, for the old buffer, and later for parsing and for a changed copy.
func (u *Upload) enlarge(ctx context.Context, length int64) bool {
	have := int64(len(u.data))
	if length < have {
		length = u.claim.buffers.maxBody
	}
	size := max(2*have, smallBody)
	if size >= length {
		// The spare byte shows whether the body ends where it should.
		size = length + 1
	}
	if have > 0 && !u.claim.grow(ctx, 2*size) {
		return false
	}
	u.data = append(make([]byte, 0, size), u.data...)
	return true
}

// pendingRead is one read of a source, on a goroutine of its own so that nobody has to wait for it.
type pendingRead struct {
	done chan struct{}
	data []byte
	err  error
}

func startRead(source io.Reader, buffer []byte) *pendingRead {
	r := &pendingRead{done: make(chan struct{})}
	go func() {
		defer close(r.done)
		n, err := source.Read(buffer)
		r.data, r.err = buffer[:n], err
	}()
	return r
}

// Read yields what the read brings.
func (r *pendingRead) Read(p []byte) (int, error) {
	<-r.done
	n := copy(p, r.data)
	switch r.data = r.data[n:]; {
	case len(r.data) > 0:
		return n, nil
	case r.err != nil:
		return n, r.err
	default:
		return n, io.EOF
	}
}

// await waits for a read, and reports false if another body finds no room after slowAt.
func (b *Buffers) await(read *pendingRead, slowAt time.Time) bool {
	if wait := time.Until(slowAt); wait > 0 {
		select {
		case <-read.done:
			return true
		case <-time.After(wait):
		}
	}
	select {
	case <-read.done:
		return true
	case <-b.shortage():
		return false
	}
}

// Whole reports whether the client has sent all of the body.
func (u *Upload) Whole() bool { return errors.Is(u.end, io.EOF) }

// Forward gives back the memory that was needed only for the decision, after which the Body must not be used.
// If replacement is not nil, the app gets that in place of what the client sent.
func (u *Upload) Forward(replacement []byte) {
	if replacement != nil {
		u.data = replacement
	}
	u.claim.shrink(int64(cap(u.data)))
}

func (u *Upload) Read(p []byte) (int, error) {
	n, err := u.readBuffered(p)
	switch {
	case n > 0 || err != nil || len(p) == 0:
		return n, err
	case u.source == nil:
		return 0, u.end
	default:
		return u.source.Read(p)
	}
}

func (u *Upload) readBuffered(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.freed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, u.data)
	if u.data = u.data[n:]; len(u.data) == 0 {
		u.data = nil
		u.claim.shrink(0)
	}
	return n, nil
}

// Close frees the memory of what has not been read. It leaves the source to its owner.
func (u *Upload) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.data, u.freed = nil, true
	u.claim.shrink(0)
	return nil
}
