package keyspace

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
)

// Sealer encrypts what enforcers keep in the store for each other, so that a reader of the store learns nothing and a writer forges nothing.
type Sealer struct{ aead cipher.AEAD }

var errSealed = errors.New("the value was not sealed with this identity key, or was changed")

// NewSealer returns one that opens only what was sealed with the same secret and purpose.
func NewSealer(secret []byte, purpose string) Sealer {
	// Neither call fails for a key of 32 bytes.
	block, _ := aes.NewCipher((&Keyspace{secret: secret}).digest("seal", purpose))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Sealer{aead}
}

// Seal encrypts a value. It opens only under the same key, so that it cannot be moved to another.
func (s Sealer) Seal(key string, value []byte) []byte {
	return s.aead.Seal(nil, nil, value, []byte(key)) //nolint:gosec // This AEAD makes a random nonce itself.
}

// Open undoes Seal.
func (s Sealer) Open(key string, sealed []byte) ([]byte, error) {
	value, err := s.aead.Open(nil, nil, sealed, []byte(key))
	if err != nil {
		return nil, errSealed
	}
	return value, nil
}
