package replay

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/terminal"
)

// tally is what one limit has done.
type tally struct {
	*ruleset.Limit
	spec   *v1alpha1.Limit
	policy *policy

	requests, denied, banned, withoutIdentity int64
	// A request that repeats a source has several charges, and counts once. These are the last ones counted.
	lastRequest, lastDenied, lastBanned int64
	deniedSeries                        series
	gaps                                gaps

	// clients are in order of appearance. positions finds one by a 64-bit hash, which spares each request a cache miss.
	clients   []client
	positions map[uint64]int
	// trace is nil if no smallest count is wanted. used has a bit for each allowance that is in it.
	trace *trace
	used  uint64
}

// client is one identity's share of a tally.
type client struct {
	source int
	// value is the identity, or the start of a long one and then the digest of all of it.
	value            string
	requests, denied int64
}

// maxShownBytes is how much of an identity a report shows, and so how much a tally keeps.
const maxShownBytes = 512

func newClient(c *charge) client {
	if len(c.value) > maxShownBytes {
		return client{source: c.source, value: c.value[:maxShownBytes] + digest(c.value)}
	}
	// The value is a part of its line, and would keep all of that in memory.
	return client{source: c.source, value: strings.Clone(c.value)}
}

func digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("sha256:%x", sum[:6])
}

// name is the identity as a report shows it.
func (c *client) name(secret bool) string {
	switch long := len(c.value) > maxShownBytes; {
	case long && secret:
		return c.value[maxShownBytes:]
	case long:
		return quoted(c.value[:maxShownBytes]) + "..."
	case secret:
		return digest(c.value)
	default:
		return quoted(c.value)
	}
}

func newTally(p *policy, limit *ruleset.Limit, spec *v1alpha1.Limit, traces *spool) *tally {
	t := &tally{Limit: limit, spec: spec, policy: p, positions: map[uint64]int{}}
	// A filter's count is always 1, and a log has no costs.
	if traces != nil && !limit.Traits().Filtered && !limit.CountsCost {
		t.trace = &trace{spool: traces, extended: limit.Settling != nil || limit.Distinct != nil}
	}
	return t
}

var seed = maphash.MakeSeed()

// countUnidentified takes in a request that has none of the limit's identities. If such requests share a counter, count hears of it too.
func (t *tally) countUnidentified() {
	t.withoutIdentity++
	if t.WhenNoIdentity != v1alpha1.WhenNoIdentityShare {
		t.requests++
	}
	if t.WhenNoIdentity == v1alpha1.WhenNoIdentityDeny {
		t.denied++
	}
}

// count takes in a charge of the request with this serial number.
func (t *tally) count(c *charge, serial int64, e *accesslog.Entry) {
	hash := maphash.String(seed, c.value) + uint64(c.source)
	at, known := t.positions[hash]
	if !known {
		at, t.clients = len(t.clients), append(t.clients, newClient(c))
		t.positions[hash] = at
	}
	if t.trace != nil {
		t.used |= 1 << c.allowance
		r := record{time: e.Time, client: at, route: c.route, allowance: c.allowance, members: c.members}
		if t.Settling != nil {
			r.givenBack, r.duration = t.Traits().Slots || refunds(t.Settling, e.Outcome), e.Outcome.Duration
		}
		t.trace.add(&r)
	}

	t.clients[at].requests++
	if t.lastRequest != serial {
		t.lastRequest = serial
		t.requests++
		if t.Settling != nil {
			t.gaps.note(t.Settling, e.Outcome)
		}
	}
	if !c.denied {
		return
	}
	t.clients[at].denied++
	if t.lastDenied != serial {
		t.lastDenied = serial
		t.denied++
		t.deniedSeries.add(e.Time, 1)
	}
	if c.banned && t.lastBanned != serial {
		t.lastBanned = serial
		t.banned++
	}
}

// hardestHit returns the identities with the most denials, and how many had any.
func (t *tally) hardestHit(options *Options) (top []Identity, denied int) {
	var hit []*client
	for i := range t.clients {
		if t.clients[i].denied > 0 {
			hit = append(hit, &t.clients[i])
		}
	}
	slices.SortFunc(hit, func(a, b *client) int {
		return cmp.Or(cmp.Compare(b.denied, a.denied), cmp.Compare(a.value, b.value), cmp.Compare(a.source, b.source))
	})
	top = []Identity{}
	for _, c := range hit[:min(len(hit), options.Top)] {
		id := Identity{Source: "none", Value: c.name(false), Requests: c.requests, Denied: c.denied}
		if c.source >= 0 {
			id.Source = terminal.Printable(t.Identities[c.source].String())
			id.Value = c.name(!options.ShowSecrets && slices.ContainsFunc(t.Identities[c.source], isSecret))
		}
		top = append(top, id)
	}
	return top, len(hit)
}

var secretName = regexp.MustCompile(`(?i)auth|cookie|credential|jwt|key|pass|secret|session|sig|token`)

// isSecret guesses whether a source holds credentials. A report often ends up in a pull request.
func isSecret(source ruleset.Source) bool {
	return !source.Reveal && (source.Kind == ruleset.Cookie || secretName.MatchString(source.Name))
}
