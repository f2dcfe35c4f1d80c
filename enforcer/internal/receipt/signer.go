package receipt

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/weir-dev/weir/enforcer/internal/plan"
)

// A receipt's text is base64url of a version, the ID of the signing key, the fields, and a truncated HMAC of all three.
const (
	version     = 1
	headerBytes = 1 + 4
	macBytes    = 16
	// maxText is far above a receipt with as many charges as a request can have.
	maxText = 256 << 10
	// maxPooledText keeps an outsize receipt from pinning its memory.
	maxPooledText = 4 << 10
)

var encoding = base64.RawURLEncoding.Strict()

// The errors of Open.
var (
	ErrMalformed = errors.New("the text is not a receipt")
	ErrForeign   = errors.New("the receipt was signed with another key")
	ErrAltered   = errors.New("the receipt does not match its signature")
)

// Signer turns receipts into text and back. It is safe for concurrent use.
type Signer struct {
	header     []byte
	workspaces sync.Pool
}

// NewSigner returns a signer whose receipts are good at every other with the same prefix and secret.
func NewSigner(prefix string, secret []byte) *Signer {
	derive := hmac.New(sha256.New, secret)
	derive.Write([]byte("receipts of " + prefix))
	key := derive.Sum(nil)
	id := sha256.Sum256(key)
	return &Signer{
		header:     append([]byte{version}, id[:headerBytes-1]...),
		workspaces: sync.Pool{New: func() any { return &workspace{mac: hmac.New(sha256.New, key)} }},
	}
}

// workspace is the memory for one signature, which the next can use again.
type workspace struct {
	mac          hash.Hash
	signed, text []byte
	sum          [sha256.Size]byte
}

func (s *Signer) workspace() *workspace {
	return s.workspaces.Get().(*workspace) //nolint:forcetypeassert // The pool holds nothing else.
}

func (s *Signer) release(w *workspace) {
	if cap(w.text) <= maxPooledText {
		s.workspaces.Put(w)
	}
}

// macOf returns the MAC of a message, which is valid until the workspace is used again.
func (w *workspace) macOf(message []byte) []byte {
	w.mac.Reset()
	w.mac.Write(message)
	return w.mac.Sum(w.sum[:0])[:macBytes]
}

// Sign returns a receipt's text.
func (s *Signer) Sign(r *Receipt) string {
	w := s.workspace()
	defer s.release(w)
	message := encoder(append(w.signed[:0], s.header...))
	message.receipt(r)
	w.signed = append(message, w.macOf(message)...) //nolint:gocritic // The message is in the same array.
	w.text = encoding.AppendEncode(w.text[:0], w.signed)
	return string(w.text)
}

// Open verifies a receipt's text, and reads it.
func (s *Signer) Open(text string) (*Receipt, error) {
	// The decoder skips line breaks, even when it is strict.
	if len(text) > maxText || strings.Contains(text, "\n") || strings.Contains(text, "\r") {
		return nil, ErrMalformed
	}
	w := s.workspace()
	defer s.release(w)
	w.text = append(w.text[:0], text...)
	signed, err := encoding.AppendDecode(w.signed[:0], w.text)
	w.signed = signed
	if err != nil || len(signed) < headerBytes+macBytes || signed[0] != version {
		return nil, ErrMalformed
	}
	if !bytes.HasPrefix(signed, s.header) {
		return nil, ErrForeign
	}
	message, mac := signed[:len(signed)-macBytes], signed[len(signed)-macBytes:]
	if !hmac.Equal(mac, w.macOf(message)) {
		return nil, ErrAltered
	}
	d := decoder{text: string(message[headerBytes:])}
	r := d.receipt()
	if d.failed || d.text != "" {
		return nil, ErrMalformed
	}
	return r, nil
}

// CallOf returns the ID of a request in a namespace. With an idempotency key it stands
// for all that the request says, in whatever order. Without one it is new each time.
func (s *Signer) CallOf(namespace string, r *plan.Request, purpose plan.Purpose) (id CallID) {
	if r.IdempotencyKey == "" {
		binary.LittleEndian.PutUint64(id[:], rand.Uint64())
		return id
	}
	// No receipt begins with this byte, so no ID is a part of a receipt's signature.
	call := encoder{0}
	call.numbers(int64(purpose), r.Cost)
	for _, text := range []string{namespace, r.IdempotencyKey, r.Route, r.Method, r.Host, r.Path, r.IP.String()} {
		call.text(text)
	}
	call.numbers(int64(len(r.Policies)))
	for _, name := range slices.Sorted(slices.Values(r.Policies)) {
		call.text(name)
	}
	for _, fields := range [][]plan.Field{r.Headers, r.Attributes, r.BodyFields} {
		call.numbers(int64(len(fields)))
		for _, f := range slices.SortedFunc(slices.Values(fields), compareFields) {
			call.text(f.Name)
			call.text(f.Value)
		}
	}
	if r.NamesGateway() {
		call.text(r.Gateway.String())
		call.text(r.GatewayRoute.String())
		call.numbers(int64(r.Gateway.Port))
	}
	if r.Body != nil {
		digest := sha256.Sum256(r.Body.Bytes())
		call = append(call, digest[:]...)
	}
	w := s.workspace()
	defer s.release(w)
	return CallID(w.macOf(call))
}

func compareFields(a, b plan.Field) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
}
