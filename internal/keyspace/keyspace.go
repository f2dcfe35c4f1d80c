// Package keyspace owns the layout of counters' keys, which is a stored format:
//
//	PREFIX:NAMESPACE:{TAG}COUNTER[ROUTE][WINDOW]
//	PREFIX:NAMESPACE:{TAG}COUNTER.CALL            the record of one call's charge to a counter
//	PREFIX:NAMESPACE:{TAG}bans                    the bans by hand
//
// TAG is a keyed hash of the identity, so limits on one identity share a slot
// of a Redis Cluster. COUNTER is a letter for the policy's kind, then a keyed
// hash of the names and the shape of the state. Hashes keep a key short however
// long the names are: it is most of the memory that an identity costs.
package keyspace

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/weir-dev/weir/internal/chrono"
)

const (
	tagBytes     = 12
	counterBytes = 5
	windowBytes  = 6
)

var encoding = base64.RawURLEncoding

// Keyspace makes the keys of one namespace.
type Keyspace struct {
	prefix, namespace string
	secret            []byte
}

// New returns the keyspace of a namespace. Neither name may hold a brace.
func New(prefix, namespace string, secret []byte) *Keyspace {
	return &Keyspace{prefix: Head(prefix, namespace) + "{", namespace: namespace, secret: secret}
}

// Salt keys the hashes of one source's values in one namespace.
type Salt [16]byte

// Salt returns the salt of a source, given its canonical name.
func (k *Keyspace) Salt(source string) Salt {
	return Salt(k.digest("source", source))
}

// Counter names a counter by its policy's kind and by parts that stay the same across harmless edits.
func (k *Keyspace) Counter(cluster bool, parts ...string) string {
	// The kind stays readable, so that no tenant's choice of names can collide with a quota.
	kind := "p"
	if cluster {
		kind = "c"
	}
	return kind + encoding.EncodeToString(k.digest("counter", parts...)[:counterBytes])
}

// Route names a route by what it matches.
func (k *Keyspace) Route(description string) string {
	return encoding.EncodeToString(k.digest("route", description)[:counterBytes])
}

func (k *Keyspace) digest(purpose string, parts ...string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	for _, part := range append([]string{purpose, k.namespace}, parts...) {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return mac.Sum(nil)
}

// Identity is the hash of an identity.
type Identity [sha256.Size]byte

// Hash hashes a value of the salt's source. Only a part of the hash is ever
// stored, so the extension attack that HMAC guards against does not apply, and
// one compression does the work of two.
func (s *Salt) Hash(value string) Identity {
	var buffer [128]byte
	return sha256.Sum256(append(append(buffer[:0], s[:]...), value...))
}

// Key is the key of an identity's counter. route is empty unless each route
// counts apart, and windowStart is 0 unless each window has its own key.
func (k *Keyspace) Key(id *Identity, counter, route string, windowStart chrono.Micros) string {
	var buffer [128]byte
	key := encoding.AppendEncode(append(buffer[:0], k.prefix...), id[:tagBytes])
	key = append(append(append(key, '}'), counter...), route...)
	if windowStart != 0 {
		key = appendWindow(key, windowStart)
	}
	return string(key)
}

func appendWindow(key []byte, start chrono.Micros) []byte {
	var millis [8]byte
	binary.BigEndian.PutUint64(millis[:], uint64(start/1000))
	return encoding.AppendEncode(key, millis[8-windowBytes:])
}

// Bans is the key of the namespace's bans by hand. Its tail is too short for a counter's.
func (k *Keyspace) Bans() string {
	salt := k.Salt("bans")
	return k.Key(new(salt.Hash("")), "bans", "", 0)
}

// InWindow turns the key of one window into that of the same counter's window with another start.
func InWindow(key string, start chrono.Micros) string {
	return string(appendWindow([]byte(key[:len(key)-encoding.EncodedLen(windowBytes)]), start))
}

// Record is the key that records a call's charge to a counter. It is in the counter's slot, and is the same in every window.
func Record(key string, call []byte) string {
	var buffer [128]byte
	end := strings.IndexByte(key, '}') + len("}p") + encoding.EncodedLen(counterBytes)
	return string(encoding.AppendEncode(append(append(buffer[:0], key[:end]...), '.'), call))
}

// ResetRecord is the key that records when a counter was last reset.
func ResetRecord(key string) string { return Record(key, nil) }

// Split cuts a key around its hash tag.
func Split(key string) (head, tag, tail string) {
	head, rest, _ := strings.Cut(key, "{")
	tag, tail, _ = strings.Cut(rest, "}")
	return head, tag, tail
}

// Tag is the part of a key that picks its shard.
func Tag(key string) string {
	_, tag, _ := Split(key)
	return tag
}

// Head is the part of a namespace's keys that comes before the tag.
func Head(prefix, namespace string) string { return prefix + ":" + namespace + ":" }

// Head is the part of this namespace's keys that comes before the tag.
func (k *Keyspace) Head() string { return strings.TrimSuffix(k.prefix, "{") }

// NamespaceOf undoes Head. ok is false for the head of another prefix.
func NamespaceOf(prefix, head string) (namespace string, ok bool) {
	rest, ok := strings.CutPrefix(head, prefix+":")
	namespace, after, found := strings.Cut(rest, ":")
	return namespace, ok && found && after == ""
}

// Owner is the namespace and the limit that a key belongs to, as the key names them.
type Owner struct{ Head, Counter string }

// OwnerOf reads a key. ok is false if the key does not have the layout of a counter's.
func OwnerOf(key string) (owner Owner, ok bool) {
	head, _, tail := Split(key)
	length := len("p") + encoding.EncodedLen(counterBytes)
	if tail == "" {
		return Owner{}, false
	}
	return Owner{head, tail[:min(len(tail), length)]}, len(tail) >= length && (tail[0] == 'p' || tail[0] == 'c')
}

// OverflowTag is how many characters of a tag pick an overflow counter. Two give each limit 4,096.
const OverflowTag = 2

// Overflow is the key that a counter shares with all those of its limit whose tags begin with the same n characters.
func Overflow(key string, n int) string {
	head, tag, tail := Split(key)
	return head + "{" + tag[:min(len(tag), n)] + "}" + tail
}
