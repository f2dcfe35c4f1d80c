package plan

import (
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

func TestHowAnIdentityIsShown(t *testing.T) {
	hash, long := keyspace.Hash{1}, strings.Repeat("x", MaxShown)
	user, cookie := ruleset.Source{Kind: ruleset.Attribute}, ruleset.Source{Kind: ruleset.Cookie}
	for _, c := range []struct {
		identity    ruleset.Identity
		value, want string
	}{
		{ruleset.Identity{user}, "alice", "alice"},
		{ruleset.Identity{{Kind: ruleset.ClientIP}, {Kind: ruleset.JWTClaim}, {Kind: ruleset.PathParam}}, "a,b,c", "a,b,c"},
		{ruleset.Identity{cookie}, "secret", hash.String()},
		{ruleset.Identity{{Kind: ruleset.Header}}, "secret", hash.String()},
		{ruleset.Identity{{Kind: ruleset.Query}}, "secret", hash.String()},
		{ruleset.Identity{{Kind: ruleset.BodyField}}, "secret", hash.String()},
		{ruleset.Identity{user, cookie}, "alice,secret", hash.String()},
		{ruleset.Identity{user}, keyspace.Hash{2}.String(), hash.String()},
		{ruleset.Identity{user}, long + "y", long + "…"},
		{ruleset.Identity{user}, "a\xff", "a\ufffd"},
		{ruleset.Identity{user, {Kind: ruleset.Header, Reveal: true}}, "alice,acme", "alice,acme"},
		{nil, "", "(shared)"},
	} {
		if got := NewWho(c.identity, hash, c.value).String(); got != c.want {
			t.Errorf("%q of %s is shown as %q, want %q", c.value, c.identity, got, c.want)
		}
	}
}
