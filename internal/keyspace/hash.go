package keyspace

import (
	"errors"
	"fmt"
	"strings"
)

// hashPrefix tells a hash from an identity's value, which could be any text, and from a command's flag.
const hashPrefix = "hash:"

// Hash is the part of an identity's hash that its keys hold, as their tag. It names the identity where the value is a secret.
type Hash [tagBytes]byte

// ErrNotHash is ParseHash's error for a text that does not claim to be a hash.
var ErrNotHash = errors.New("a hash must have " + hashPrefix + " in front")

// Short is the part of the hash that keys hold.
func (id *Identity) Short() Hash { return Hash(id[:tagBytes]) }

// Identity pads the hash, so that it gives the identity's keys. It does not give its bits in a filter.
func (h Hash) Identity() (id Identity) {
	copy(id[:], h[:])
	return id
}

// String is the form in which logs and commands print a hash, and commands take one.
func (h Hash) String() string { return hashPrefix + encoding.EncodeToString(h[:]) }

// ParseHash undoes String.
func ParseHash(text string) (Hash, error) {
	tag, ok := strings.CutPrefix(text, hashPrefix)
	if !ok {
		return Hash{}, ErrNotHash
	}
	h, ok := ParseTag(tag)
	if !ok {
		return h, fmt.Errorf("the hash is malformed: %s is followed by %d letters, digits, - and _", hashPrefix, encoding.EncodedLen(tagBytes))
	}
	return h, nil
}

// ParseTag reads a key's tag. ok is false for one that is no single identity's, such as an overflow counter's.
func ParseTag(tag string) (h Hash, ok bool) {
	if len(tag) != encoding.EncodedLen(tagBytes) {
		return h, false
	}
	n, err := encoding.Decode(h[:], []byte(tag))
	return h, err == nil && n == tagBytes
}

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}
