package plan

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

// MaxShown is how many bytes of a value are shown. The hash names the whole of a longer one.
const MaxShown = 128

// Who is an identity as the tools may show it. It holds no secret.
type Who struct {
	// Source is what the limit counts by, such as "clientIP", or is "shared" or "anonymous".
	Source string        `json:"source"`
	Hash   keyspace.Hash `json:"hash"`
	// Value is empty if it may be a secret, or is not known. If it is cut short, it ends in an ellipsis.
	Value string `json:"value,omitempty"`
}

// NewWho describes a value of an identity, which may be empty. It keeps no reference to the value.
func NewWho(identity ruleset.Identity, hash keyspace.Hash, value string) Who {
	who := Who{Source: identity.String(), Hash: hash}
	// A value that looks like a hash could pose as another identity.
	if _, err := keyspace.ParseHash(value); !identity.Shown() || !errors.Is(err, keyspace.ErrNotHash) {
		return who
	}
	who.Value = strings.Clone(strings.ToValidUTF8(value[:min(len(value), MaxShown)], "\ufffd"))
	if len(value) > MaxShown {
		who.Value += "…"
	}
	return who
}

// Who describes the identity that the counter counts.
func (c *Counter) Who() Who { return c.Limit.Who(c.Identity, c.Hash, c.Value) }

// Who describes a value of one of the limit's identities, by its position, or the requests with none for -1.
func (l *Limit) Who(identity int, hash keyspace.Hash, value string) Who {
	if identity < 0 {
		return Who{Source: SourceAnonymous, Hash: hash}
	}
	return NewWho(l.Identities[identity], hash, value)
}

// Everyone reports whether this stands for many clients: those of a shared counter, or those with no identity.
func (w Who) Everyone() bool { return w.Source == SourceShared || w.Source == SourceAnonymous }

// String is the value if it is shown, and otherwise the hash. It may hold control characters.
func (w Who) String() string {
	switch {
	case w.Everyone():
		return "(" + w.Source + ")"
	case w.Value == "":
		return w.Hash.String()
	default:
		return w.Value
	}
}

// Hash returns the hash that the target gives in place of a value, if it does.
func (t *Target) Hash() (keyspace.Hash, bool) {
	hash, err := keyspace.ParseHash(t.Identity)
	return hash, err == nil
}

// Attribute tells a target that gives a hash which sources that may be of. A hash does not say so itself.
func (t *Target) Attribute(sources []string) { t.sources = sources }

// Sources undoes Attribute.
func (t *Target) Sources() []string { return t.sources }

// fitsHash reports whether a target's hash may be of a reading. A hash is too short to find an identity's bits in a filter.
func (t *Target) fitsHash(r *reading) bool {
	return !r.limit.Traits().Filtered && (t.sources == nil || slices.Contains(t.sources, r.source))
}

// Sources names the identities that the limit counts one by one.
func (l *Limit) Sources() []string {
	var sources []string
	for _, identity := range l.Identities {
		if len(identity) > 0 {
			sources = append(sources, identity.String())
		}
	}
	return sources
}

// Head is the beginning of the policy's keys.
func (p *Policy) Head() string { return p.keys.Head() }

// SourceID is a number for one of the limit's identities, or 0 for the position -1. It is the same in every limit and revision.
func (l *Limit) SourceID(identity int) uint32 {
	if identity < 0 {
		return 0
	}
	return binary.LittleEndian.Uint32(l.salts[identity][:]) | 1
}

// Who describes a value by the SourceID that it was counted under. ok is false if the policy no longer counts by that.
func (p *Policy) Who(sourceID uint32, hash keyspace.Hash, value string) (who Who, ok bool) {
	for i := range p.Limits {
		l := &p.Limits[i]
		for identity := -1; identity < len(l.Identities) && who.Value == ""; identity++ {
			if l.SourceID(identity) == sourceID {
				who, ok = l.Who(identity, hash, value), true
			}
		}
	}
	return who, ok
}
