package ruleset

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// RouteShard is some of a namespace's routes: a JSON array of GatewayRoute, gzipped, in base64. Compression lets
// thousands of routes fit a ConfigMap. A route's name picks its shard, so after an edit an enforcer compiles only that one.
type RouteShard string

const routesPerShard = 128

// The bounds on one route, and on those of a namespace. An entry is one match for one host of one listener.
const (
	maxRouteBytes       = 64 << 10
	maxRouteEntries     = 8_192
	maxNamespaceBytes   = 8 << 20
	maxNamespaceEntries = 200_000
)

// Compile reads the shard's routes.
func (s RouteShard) Compile() ([]CompiledRoute, error) {
	var text []byte
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(string(s))))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(reader, 2*maxNamespaceBytes))
	}
	if err != nil {
		return nil, fmt.Errorf("the rule set's routes are malformed: %w", err)
	}
	var routes []GatewayRoute
	if err := unmarshal(text, &routes); err != nil {
		return nil, err
	}
	c, compiled := compiler{regexRoom: MaxNamespaceRegexSize}, make([]CompiledRoute, len(routes))
	for i := range routes {
		compiled[i] = c.gatewayRoute(&routes[i])
	}
	if len(c.errs) > 0 {
		return nil, fmt.Errorf("route %w", c.errs[0])
	}
	if c.regexSize > c.regexRoom {
		return nil, errors.New("the routes' regexes are past their bound")
	}
	c.build()
	return compiled, nil
}

// encodedRoute is a route, and what it takes of a namespace's bounds.
type encodedRoute struct {
	key                ObjectKey
	text               []byte
	entries, regexSize int64
	// source is the route as it was given, and whole is false if its matches were left out.
	source GatewayRoute
	whole  bool
}

// Encodings is what one assembly made of a namespace's routes. Given to the
// next, it spares the encoding of the routes and shards that have not changed.
type Encodings struct {
	routes map[ObjectKey]*encodedRoute
	// shards is indexed by each one's first route.
	shards map[*encodedRoute]encodedShard
}

type encodedShard struct {
	routes []*encodedRoute
	shard  RouteShard
	bytes  int64
}

// route returns a route's encoding, or nil if the route is too large even without its matches.
func (e Encodings) route(r *GatewayRoute) *encodedRoute {
	if known := e.routes[r.Key()]; known != nil && known.source.sameAs(r) {
		return known
	}
	encoded, whole := encodeRoute(r)
	if !whole {
		var fits bool
		if encoded, fits = encodeRoute(r.withoutMatches()); !fits {
			return nil
		}
	}
	encoded.source, encoded.whole = *r, whole
	return &encoded
}

// sameAs compares the rules by address, since those of a route are never modified.
func (r *GatewayRoute) sameAs(other *GatewayRoute) bool {
	return len(r.Rules) == len(other.Rules) && (len(r.Rules) == 0 || &r.Rules[0] == &other.Rules[0]) &&
		r.Created == other.Created && r.Partial == other.Partial &&
		slices.EqualFunc(r.Parents, other.Parents, func(a, b Parent) bool {
			return a.Namespace == b.Namespace && a.Gateway == b.Gateway && a.Listener == b.Listener && slices.Equal(a.Hosts, b.Hosts)
		})
}

// weight is the largest share that the route takes of any of the namespace's bounds.
func (r *encodedRoute) weight() float64 {
	return max(float64(len(r.text))/maxNamespaceBytes, float64(r.entries)/maxNamespaceEntries, float64(r.regexSize)/MaxNamespaceRegexSize)
}

// encodeRoute reports false for a route that is past the bounds on one route.
func encodeRoute(r *GatewayRoute) (encodedRoute, bool) {
	var hosts, matches int64
	for i := range r.Parents {
		hosts += int64(len(r.Parents[i].Hosts))
	}
	for i := range r.Rules {
		matches += int64(len(r.Rules[i].Matches))
	}
	encoded := encodedRoute{key: r.Key(), entries: hosts * max(matches, 1), regexSize: r.regexSize}
	if encoded.entries > maxRouteEntries {
		return encoded, false
	}
	encoded.text = marshal(r, "", "")
	return encoded, len(encoded.text) <= 2*maxRouteBytes
}

// withoutMatches still tells an enforcer the names of the rules, and the hosts on which it lacks a route.
func (r GatewayRoute) withoutMatches() *GatewayRoute {
	r.Rules, r.Partial, r.regexSize = slices.Clone(r.Rules), true, 0
	for i := range r.Rules {
		r.Rules[i].Matches = nil
	}
	return &r
}

// fitTable puts Gateways and routes in the room that the set's policies leave, and says why it left any out.
func (s *Set) fitTable(gateways []Gateway, routes []GatewayRoute, room int64, earlier Encodings) (map[ObjectKey]string, Encodings) {
	if len(gateways)+len(routes) == 0 {
		return nil, Encodings{}
	}
	const noRoom = "it does not fit in the namespace's rule set: move routes or policies to another namespace"
	leftOut := map[ObjectKey]string{}
	for _, g := range slices.SortedFunc(slices.Values(gateways), func(a, b Gateway) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	}) {
		if size := elementBytes(g); size <= room {
			s.Gateways, room = append(s.Gateways, g), room-size
		} else {
			leftOut[ObjectKey{v1alpha1.KindGateway, g.Name}] = noRoom
		}
	}

	made := Encodings{routes: make(map[ObjectKey]*encodedRoute, len(routes))}
	encoded := make([]*encodedRoute, 0, len(routes))
	for i := range routes {
		route := earlier.route(&routes[i])
		if route == nil || !route.whole {
			leftOut[routes[i].Key()] = fmt.Sprintf("its matches, hostnames and listeners make more than %d combinations, or take more than %d KiB: split the route",
				maxRouteEntries, 2*maxRouteBytes>>10)
		}
		if route != nil {
			encoded = append(encoded, route)
		}
	}
	shards, fits := earlier.pack(encoded, room)
	if !fits {
		// The largest routes are the ones to go, so that one of them cannot push out many others.
		slices.SortFunc(encoded, func(a, b *encodedRoute) int { return cmp.Or(cmp.Compare(a.weight(), b.weight()), a.key.compare(b.key)) })
		kept := sort.Search(len(encoded), func(last int) bool {
			_, fits := earlier.pack(encoded[:last+1], room)
			return !fits
		})
		shards, _ = earlier.pack(encoded[:kept], room)
		for _, route := range encoded[kept:] {
			leftOut[route.key] = noRoom
		}
	}
	// Only what is in the set is remembered, so the namespace's bounds also bound this memory.
	made.shards = make(map[*encodedRoute]encodedShard, len(shards))
	for _, shard := range shards {
		s.Routes, made.shards[shard.routes[0]] = append(s.Routes, shard.shard), shard
		for _, route := range shard.routes {
			made.routes[route.key] = route
		}
	}
	return leftOut, made
}

func (k ObjectKey) compare(other ObjectKey) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Kind, other.Kind))
}

// pack makes shards of routes, if they are within a namespace's bounds and the shards fit the room.
func (e Encodings) pack(routes []*encodedRoute, room int64) (shards []encodedShard, fits bool) {
	if len(routes) == 0 {
		return nil, true
	}
	var size, entries, regexSize int64
	groups := make([][]*encodedRoute, 1<<bits.Len(uint(len(routes)/routesPerShard)))
	for _, r := range routes {
		size, entries, regexSize = size+int64(len(r.text)), entries+r.entries, regexSize+r.regexSize
		at := int(crc32.ChecksumIEEE([]byte(r.key.Name)) % uint32(len(groups)))
		groups[at] = append(groups[at], r)
	}
	if size > maxNamespaceBytes || entries > maxNamespaceEntries || regexSize > MaxNamespaceRegexSize {
		return nil, false
	}

	var compressor *gzip.Writer
	for _, group := range groups {
		if len(group) == 0 {
			continue
		}
		slices.SortFunc(group, func(a, b *encodedRoute) int { return a.key.compare(b.key) })
		shard := e.shards[group[0]]
		if !slices.Equal(shard.routes, group) {
			if compressor == nil {
				compressor, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
			}
			shard = encodeShard(group, compressor)
		}
		if room -= shard.bytes; room < 0 {
			return nil, false
		}
		shards = append(shards, shard)
	}
	return shards, true
}

func encodeShard(routes []*encodedRoute, compressor *gzip.Writer) encodedShard {
	var plain, packed bytes.Buffer
	separator := byte('[')
	for _, r := range routes {
		plain.WriteByte(separator)
		plain.Write(r.text)
		separator = ','
	}
	plain.WriteByte(']')
	compressor.Reset(&packed)
	// A bytes.Buffer takes every write.
	_, _ = compressor.Write(plain.Bytes())
	_ = compressor.Close()
	shard := base64.StdEncoding.EncodeToString(packed.Bytes())
	return encodedShard{routes, RouteShard(shard), elementBytes(shard)}
}
