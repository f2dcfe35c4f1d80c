package wire

import (
	"encoding/binary"
	"io"
	"reflect"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

// Stream is a call to a streaming method. Its first message asks for a decision, and is admitted and decoded as a
// unary call's is. Later messages may have any length, since they are read in pieces: Next begins one, and Read yields it.
type Stream[T any] struct {
	first     exchange[T]
	server    grpc.ServerStream
	transport messageStream
	// left is the rest of the current message. read is what has been read since the last Consumed.
	left, read int64
	prefix     [5]byte
	// conn and id are set by the first Consumed.
	conn dataCharger
	id   uint32
}

// dataCharger is a connection that is charged for its streams' data.
type dataCharger interface {
	Consumed(stream uint32, n int64)
}

// Open reads the first message with m's Decode. Whatever it returns, the Stream must be closed.
func (s *Stream[T]) Open(server grpc.ServerStream, m *Method[T]) (refusal *enforcer.Decision, err error) {
	transport, conn, err := transportOf(server.Context())
	if err != nil {
		return nil, err
	}
	s.server, s.transport = server, transport
	s.first.method, s.first.request, s.first.claim = m, translate.NewRequest(), conn.NewCall(server.Context())
	return s.first.receive(transport, conn)
}

// Request is what the first message asks, until DropFirst.
func (s *Stream[T]) Request() *enforcer.Request { return s.first.request }

// First is what else Decode found in the first message.
func (s *Stream[T]) First() *T { return &s.first.call }

// Call is the stream's claim on the budget, and the context in which to decide.
func (s *Stream[T]) Call() *budget.Call { return &s.first.claim }

// DropFirst gives back the Request and all that was admitted, for a stream that goes on under a reservation of its own.
func (s *Stream[T]) DropFirst() {
	s.Close()
	s.read += int64(len(s.first.prefix)) + int64(binary.BigEndian.Uint32(s.first.prefix[1:]))
	s.Consumed()
}

// Close gives the stream's memory back.
func (s *Stream[T]) Close() {
	if s.first.request != nil {
		translate.Release(s.first.request)
		s.first.request = nil
		s.first.claim.End()
	}
}

// Next waits for a message, once the one before has been read to its end. Its error is io.EOF if the caller has no more.
func (s *Stream[T]) Next() error {
	if err := s.transport.ReadMessageHeader(s.prefix[:]); err != nil {
		return err
	}
	if s.prefix[0] != 0 {
		return status.Error(codes.Unimplemented, "the message is compressed")
	}
	s.left = int64(binary.BigEndian.Uint32(s.prefix[1:]))
	s.read += int64(len(s.prefix))
	return nil
}

// Len is the length of what is left of the message.
func (s *Stream[T]) Len() int64 { return s.left }

// Read waits until it has filled p, or has come to the message's end.
func (s *Stream[T]) Read(p []byte) (int, error) {
	if s.left == 0 {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.left)]
	if err := s.transport.ReadMessageHeader(p); err != nil {
		return 0, unreadable(err)
	}
	s.left, s.read = s.left-int64(len(p)), s.read+int64(len(p))
	return len(p), nil
}

// ReadByte implements io.ByteReader.
func (s *Stream[T]) ReadByte() (byte, error) {
	_, err := s.Read(s.prefix[:1])
	return s.prefix[0], err
}

// Consumed says that what has been read is no longer in memory, or is charged elsewhere.
// Until then the connection is charged for it, so that a long stream would look like a stalled one.
func (s *Stream[T]) Consumed() {
	if s.conn == nil {
		p, _ := peer.FromContext(s.server.Context())
		s.conn = p.LocalAddr.(budget.Addr).Addr.(dataCharger) //nolint:forcetypeassert // Open has found Weir's own server.
		// gRPC has no other way to tell a stream's number.
		s.id = uint32(reflect.ValueOf(s.transport).Elem().FieldByName("id").Uint())
	}
	s.conn.Consumed(s.id, s.read)
	s.read = 0
}

// Finish ends the call without an error, from any goroutine. A Next that is waiting then fails.
func (s *Stream[T]) Finish() { _ = s.transport.WriteStatus(status.New(codes.OK, "")) }

// reply is one message. gRPC writes it after Send has returned, so it cannot be reused.
type reply struct {
	head    mem.SliceBuffer
	buffers [2]mem.Buffer
	parts   int
}

func (r *reply) encoded() mem.BufferSlice { return r.buffers[:r.parts] }

// Send sends a message, and keeps the slice.
func (s *Stream[T]) Send(message []byte) error {
	r := &reply{head: message, parts: 1}
	r.buffers[0] = &r.head
	return s.server.SendMsg(r)
}

// SendLarge sends head and tail as one message, and copies neither. If tail is large, sent is called once it has left.
func (s *Stream[T]) SendLarge(head, tail []byte, sent func()) error {
	r := &reply{head: head, parts: 2}
	r.buffers = [2]mem.Buffer{&r.head, mem.NewBuffer(&tail, onPut(sent))}
	return s.server.SendMsg(r)
}

// onPut is a pool that only tells when gRPC has done with a buffer.
type onPut func()

func (onPut) Get(length int) *[]byte { return new(make([]byte, length)) }
func (f onPut) Put(*[]byte)          { f() }
