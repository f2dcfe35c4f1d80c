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
	header []byte
	macs   sync.Pool
}

// NewSigner returns a signer whose receipts are good at every other with the same prefix and secret.
func NewSigner(prefix string, secret []byte) *Signer {
	derive := hmac.New(sha256.New, secret)
	derive.Write([]byte("receipts of " + prefix))
	key := derive.Sum(nil)
	id := sha256.Sum256(key)
	return &Signer{
		header: append([]byte{version}, id[:headerBytes-1]...),
		macs:   sync.Pool{New: func() any { return hmac.New(sha256.New, key) }},
	}
}

// appendMAC appends the MAC of a message.
func (s *Signer) appendMAC(to, message []byte) []byte {
	mac := s.macs.Get().(hash.Hash) //nolint:forcetypeassert // The pool holds nothing else.
	defer s.macs.Put(mac)
	mac.Reset()
	mac.Write(message)
	return mac.Sum(to)[:len(to)+macBytes]
}

// Sign returns a receipt's text.
func (s *Signer) Sign(r *Receipt) string {
	message := encoder(append(make([]byte, 0, 96+96*len(r.Charges)), s.header...))
	message.receipt(r)
	return encoding.EncodeToString(s.appendMAC(message, message))
}

// Open verifies a receipt's text, and reads it.
func (s *Signer) Open(text string) (*Receipt, error) {
	if len(text) > maxText {
		return nil, ErrMalformed
	}
	signed, err := encoding.AppendDecode(make([]byte, 0, len(text)+sha256.Size), []byte(text))
	if err != nil || len(signed) < headerBytes+macBytes || signed[0] != version {
		return nil, ErrMalformed
	}
	if !bytes.HasPrefix(signed, s.header) {
		return nil, ErrForeign
	}
	message, mac := signed[:len(signed)-macBytes], signed[len(signed)-macBytes:]
	if !hmac.Equal(mac, s.appendMAC(signed[len(signed):], message)) {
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
	return CallID(s.appendMAC(nil, call))
}

func compareFields(a, b plan.Field) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
}
