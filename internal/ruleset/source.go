package ruleset

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// SourceKind is the part of a request that a Source reads, as a policy spells it.
type SourceKind string

// The kinds of source.
const (
	ClientIP  SourceKind = "clientIP"
	Header    SourceKind = "header"
	Cookie    SourceKind = "cookie"
	Query     SourceKind = "query"
	PathParam SourceKind = "pathParam"
	Attribute SourceKind = "attribute"
	JWTClaim  SourceKind = "jwtClaim"
	BodyField SourceKind = "bodyField"
	// A RequestPart has the name Host, Path or Method.
	RequestPart SourceKind = "requestPart"
)

// Source is where a value comes from.
type Source struct {
	Kind SourceKind
	// Name is in lower case for a Header.
	Name   string
	Issuer string
	// Audience is no part of String, so that adding one to a policy keeps its counters.
	Audience               string
	IPv4Prefix, IPv6Prefix int
	IgnoreCase             bool
	// Reveal lets tools show a value that could be a secret. It is no part of String either.
	Reveal bool
}

// String names the source. It salts identities' hashes, and so is a stored format.
func (s *Source) String() string {
	switch s.Kind {
	case ClientIP:
		return string(s.Kind)
	case JWTClaim:
		return string(s.Kind) + ":" + s.Name + "@" + s.Issuer
	default:
		return string(s.Kind) + ":" + s.Name
	}
}

// Label is String with the audience, for a message that says why a source is absent.
func (s *Source) Label() string {
	if s.Audience == "" {
		return s.String()
	}
	return s.String() + " (audience " + s.Audience + ")"
}

// Address is a ClientIP source's value for an address: the address, or its network.
func (s *Source) Address(addr netip.Addr) string {
	bits := s.IPv6Prefix
	if addr.Is4() {
		bits = s.IPv4Prefix
	}
	if bits == addr.BitLen() {
		return addr.String()
	}
	return netip.PrefixFrom(addr, bits).Masked().String()
}

// Written is the value that a source would have for a text which a person wrote, such as a host with its port.
func (s *Source) Written(text string) string {
	switch {
	case s.Kind != RequestPart:
		return s.Normal(text)
	case s.Name == string(v1alpha1.PartHost):
		return NormalHost(text)
	case s.Name == string(v1alpha1.PartMethod):
		return strings.ToUpper(text)
	case !strings.HasPrefix(text, "/"):
		return ""
	}
	var path Path
	path.Parse(text)
	return path.Text
}

// Identity is the sources whose values together name a counter. With none, everyone shares one.
type Identity []Source

func (id Identity) String() string { return id.join((*Source).String) }

// Label joins the labels of the sources.
func (id Identity) Label() string { return id.join((*Source).Label) }

func (id Identity) join(name func(*Source) string) string {
	if len(id) == 0 {
		return "shared"
	}
	names := make([]string, len(id))
	for i := range id {
		names[i] = name(&id[i])
	}
	return strings.Join(names, "+")
}

// Condition is a test on a source's values.
type Condition struct {
	Source
	// Absent asks that there be no value.
	Absent bool
	// Values holds those of in, or with Negated those of notIn.
	Values  map[string]struct{}
	Negated bool

	regex *regex
	cidrs []netip.Prefix
}

// Accepts tests one value that is present, in its Literal or its Normal form.
func (c *Condition) Accepts(value string, budget *Budget) bool {
	switch {
	case c.Values != nil:
		_, listed := c.Values[value]
		return listed != c.Negated
	case c.regex != nil && c.isCredential():
		// The policy's author may have spelt the scheme in another case than its normal form has.
		scheme, rest, _ := CutScheme(value)
		return c.regex.matches(value, false, budget) || scheme != "" && budget.Spend(32+4*len(scheme)+2*ScanSteps(rest)) &&
			(c.regex.matches(strings.ToLower(scheme)+" "+rest, false, budget) || c.regex.matches(strings.ToUpper(scheme)+" "+rest, false, budget))
	case c.regex != nil:
		return c.regex.matches(value, false, budget)
	case c.cidrs != nil:
		if !budget.Spend(24 + len(value)/2 + 2*len(c.cidrs)) {
			return false
		}
		// A clientIP with a prefix is a network, whose first address stands for it.
		if c.Kind == ClientIP {
			value, _, _ = strings.Cut(value, "/")
		}
		addr, err := netip.ParseAddr(value)
		addr = PlainAddress(addr)
		return err == nil && slices.ContainsFunc(c.cidrs, func(p netip.Prefix) bool { return p.Contains(addr) })
	default:
		return !c.Absent
	}
}

// subscriberPrefix is how much of an IPv6 address is counted. A subscriber has a whole /64, and could rotate through it.
const subscriberPrefix = 64

func (c *compiler) identities(at *field.Path, specs []v1alpha1.Identity) []Identity {
	identities := make([]Identity, max(len(specs), 1))
	for i := range specs {
		spec, at := &specs[i], at.Index(i)
		for j := range spec.All {
			identities[i] = append(identities[i], c.source(at.Child("all").Index(j), &spec.All[j], subscriberPrefix))
		}
		if spec.Shared == nil && len(spec.All) == 0 {
			identities[i] = Identity{c.source(at, &spec.Source, subscriberPrefix)}
		}
	}
	return identities
}

func (c *compiler) source(at *field.Path, spec *v1alpha1.Source, ipv6Prefix int) Source {
	s := Source{IgnoreCase: spec.IgnoreCase, Reveal: spec.Reveal}
	switch {
	case spec.ClientIP != nil:
		s.Kind, s.IPv4Prefix, s.IPv6Prefix = ClientIP, cmp.Or(int(spec.ClientIP.IPv4Prefix), 32), cmp.Or(int(spec.ClientIP.IPv6Prefix), ipv6Prefix)
	case spec.Header != "":
		s.Kind, s.Name = Header, strings.ToLower(string(spec.Header))
	case spec.Cookie != "":
		s.Kind, s.Name = Cookie, string(spec.Cookie)
	case spec.Query != "":
		s.Kind, s.Name = Query, string(spec.Query)
	case spec.Attribute != "":
		s.Kind, s.Name = Attribute, string(spec.Attribute)
	case spec.JWTClaim != nil:
		s.Kind, s.Name, s.Issuer, s.Audience = JWTClaim, spec.JWTClaim.Name, spec.JWTClaim.Issuer, spec.JWTClaim.Audience
	case spec.BodyField != "":
		s.Kind, s.Name = BodyField, string(spec.BodyField)
	case spec.RequestPart != "":
		s.Kind, s.Name = RequestPart, string(spec.RequestPart)
	case spec.PathParam != "":
		s.Kind, s.Name = PathParam, string(spec.PathParam)
		if !slices.ContainsFunc(c.inScope, func(r Route) bool { return r.Path.Param(s.Name) >= 0 }) {
			c.refuse(at.Child("pathParam"), s.Name, "is in no route's path: write a path with the segment {%s}", s.Name)
		}
	default:
		c.refuse(at, field.OmitValueType{}, "names no source: set one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart")
	}
	return s
}

func (c *compiler) conditions(at *field.Path, specs []v1alpha1.Condition) []Condition {
	var conditions []Condition
	for i := range specs {
		conditions = append(conditions, c.condition(at.Index(i), &specs[i]))
	}
	return conditions
}

func (c *compiler) condition(at *field.Path, spec *v1alpha1.Condition) Condition {
	test := Condition{Source: c.source(at, &spec.Source, 128), Absent: spec.Absent}
	switch {
	case len(spec.In) > 0:
		test.Values = c.values(at.Child("in"), &test.Source, spec.In)
	case len(spec.NotIn) > 0:
		test.Values, test.Negated = c.values(at.Child("notIn"), &test.Source, spec.NotIn), true
	case spec.Regex != "":
		test.regex = c.regex(at.Child("regex"), spec.Regex, spec.IgnoreCase || test.Kind == RequestPart)
	}
	for i, text := range spec.CIDRs {
		prefix, err := netip.ParsePrefix(string(text))
		if err != nil || prefix.Addr().Is4In6() {
			c.refuse(at.Child("cidrs").Index(i), text, "is not a network: write one such as 10.0.0.0/8 or 2001:db8::/32")
		}
		test.cidrs = append(test.cidrs, prefix)
	}
	return test
}

func (c *compiler) values(at *field.Path, source *Source, specs []v1alpha1.Value) map[string]struct{} {
	values := make(map[string]struct{}, len(specs))
	for i, spec := range specs {
		value := string(spec)
		if source.Kind != ClientIP {
			if source.Kind == RequestPart {
				if value = source.Written(value); value == "" {
					c.refuse(at.Index(i), spec, "can never be the request's %s: write one such as /login or api.example", source.Name)
				}
			}
			values[source.Literal(value)], values[source.Normal(value)] = struct{}{}, struct{}{}
			continue
		}
		addr, err := netip.ParseAddr(value)
		if err != nil {
			c.refuse(at.Index(i), value, "is not an IP address: for a network, write cidrs")
			continue
		}
		addr = PlainAddress(addr)
		values[source.Address(addr)], values[source.Address(HostAddress(addr))] = struct{}{}, struct{}{}
	}
	return values
}
