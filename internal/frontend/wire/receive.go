package wire

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

const (
	// MaxMessageBytes bounds a call. It is far above Envoy's 60 KiB of headers.
	MaxMessageBytes = 1 << 20

	// coveredBytes is the length of a message whose buffer is part of budget.CallBytes, which its stream is charged already.
	coveredBytes = 256
	// arrivalTimeout is for a large message, so that half of one cannot keep others out.
	arrivalTimeout = 5 * time.Second
	// hugeBytes is the length from which messages are decoded two at a time. One may
	// grow sixteenfold in decoding, and the budget learns of that only afterwards.
	hugeBytes = 128 << 10
)

var (
	hugeDecodes = make(chan struct{}, 2)
	// gRPC's own pool would give a megabyte to any message over 32 KiB.
	buffers = mem.NewTieredBufferPool(coveredBytes, 1<<10, 4<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, MaxMessageBytes)
)

// messageStream is what gRPC's own stream can do beyond its public interface.
// It tells a message's length before the message is read, which RecvMsg does not.
type messageStream interface {
	// ReadMessageHeader fills p with the stream's next bytes, whether or not they are a header.
	ReadMessageHeader(p []byte) error
	// WriteStatus ends the call before its handler has returned.
	WriteStatus(*status.Status) error
}

func transportOf(ctx context.Context) (messageStream, *budget.Conn, error) {
	stream, readable := grpc.ServerTransportStreamFromContext(ctx).(messageStream)
	if p, ok := peer.FromContext(ctx); ok && readable {
		if addr, charged := p.LocalAddr.(budget.Addr); charged {
			return stream, addr.Conn, nil
		}
	}
	return nil, nil, status.Error(codes.Internal, "the call did not come through Weir's gRPC server")
}

// receive reads and decodes the call's message. Whatever a gateway's client can
// cause is a refusal and not an error, on which the gateway might fail open.
func (x *exchange[T]) receive(stream messageStream, conn *budget.Conn) (refusal *enforcer.Decision, err error) {
	if err := stream.ReadMessageHeader(x.prefix[:]); err != nil {
		return nil, unreadable(err)
	}
	length := int64(binary.BigEndian.Uint32(x.prefix[1:]))
	switch {
	case x.prefix[0] != 0:
		return nil, status.Error(codes.Unimplemented, "the message is compressed")
	case length > MaxMessageBytes:
		return new(translate.BadRequest(fmt.Errorf("the message exceeds %d KiB", MaxMessageBytes>>10))), nil
	case budget.Copies*length > budget.LargeBytes:
		return x.receiveLarge(stream, length)
	}

	// A small call is admitted only once it is whole. Until then it is a stalled
	// connection's, which can be shed, so that half-sent calls keep nobody out.
	if length > coveredBytes {
		conn.Charge(length)
	}
	message := buffers.Get(int(length))
	defer buffers.Put(message)
	err = stream.ReadMessageHeader(*message)
	if length > coveredBytes {
		conn.Charge(-length)
	}
	switch {
	case err != nil:
		return nil, unreadable(err)
	case !x.claim.Admit(budget.CallBytes, budget.Copies*length):
		return new(budget.Refusal()), nil
	}
	return x.decode(*message)
}

// receiveLarge admits a call before it reads the message, so that the peer is never asked for one that has no room.
func (x *exchange[T]) receiveLarge(stream messageStream, length int64) (refusal *enforcer.Decision, err error) {
	if !x.claim.Admit(budget.CallBytes, budget.Copies*length) {
		return new(budget.Refusal()), nil
	}
	message, read := buffers.Get(int(length)), make(chan error, 1)
	go func() { read <- stream.ReadMessageHeader(*message) }()
	select {
	case err = <-read:
	case <-time.After(arrivalTimeout):
		// The read ends with the stream, and until then it has the buffer.
		return new(translate.BadRequest(fmt.Errorf("the message took over %v to arrive", arrivalTimeout))), nil
	}
	defer buffers.Put(message)
	if err != nil {
		return nil, unreadable(err)
	}
	if length >= hugeBytes {
		hugeDecodes <- struct{}{}
		defer func() { <-hugeDecodes }()
	}
	return x.decode(*message)
}

func (x *exchange[T]) decode(message []byte) (refusal *enforcer.Decision, err error) {
	x.call, err = x.method.Decode(message, x.request)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "malformed message: %v", err)
	}
	// The first few items are covered by the call's fixed bytes.
	items := len(x.request.Headers) + len(x.request.Attributes) + strings.Count(x.request.Path, "/")
	if items > 64 && !x.claim.Admit(0, int64(items)*budget.ItemBytes) {
		*x.request = enforcer.Request{}
		return new(budget.Refusal()), nil
	}
	return nil, nil
}

func unreadable(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return status.Errorf(codes.InvalidArgument, "the message is missing or incomplete: %v", err)
}
