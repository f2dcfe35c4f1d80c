package nonblock_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/weir-dev/weir/internal/nonblock"
	"github.com/weir-dev/weir/internal/testenv"
)

// pair returns the two ends of a connection.
func pair(t *testing.T) (dialed, accepted net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer l.Close()
	dialed, err = net.Dial("tcp", l.Addr().String())
	testenv.Must(t, err)
	accepted, err = nonblock.Listener(l).Accept()
	testenv.Must(t, err)
	t.Cleanup(func() { dialed.Close(); accepted.Close() })
	return nonblock.Conn(dialed), accepted
}

func TestItIsANetConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b := pair(t)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

func TestOneWriteMayOutgrowTheSocket(t *testing.T) {
	a, b := pair(t)
	sent := make([]byte, 16<<20)
	rand.Read(sent)
	go func() {
		defer a.Close()
		_, _ = a.Write(sent)
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, or other ones: %v", len(got), len(sent), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	a, b := pair(t)
	wantReadError := func(cause error) {
		t.Helper()
		_, err := b.Read(make([]byte, 1))
		if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "read" || !errors.Is(err, cause) {
			t.Errorf("got %v, want a read error for %v", err, cause)
		}
	}
	testenv.Must(t, a.(interface{ SetLinger(int) error }).SetLinger(0))
	testenv.Must(t, a.Close())
	wantReadError(syscall.ECONNRESET)
	testenv.Must(t, b.Close())
	wantReadError(net.ErrClosed)
}
