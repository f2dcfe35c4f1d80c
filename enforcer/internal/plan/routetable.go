package plan

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// RouteTable joins the Gateways and routes of every namespace, and finds where a gateway sends a request.
// Replace must not be called twice at once. The zero value is empty.
type RouteTable struct {
	// parts belongs to Replace.
	parts map[string]*tablePart
	inUse atomic.Bool

	mu       sync.RWMutex
	gateways map[objectName]*gateway
	// listening has the Gateways with a listener of each hostname.
	listening map[ruleset.HostPattern][]*gateway
	routes    map[routeName]*route
	// attached has the routes of each listener, by the listener's key and then by hostname.
	attached map[string]map[ruleset.HostPattern]*virtualHost
}

type objectName struct{ namespace, name string }

type routeName struct {
	objectName
	kind v1alpha1.TargetKind
}

// tablePart is what one namespace has put in the table.
type tablePart struct {
	published []ruleset.Gateway
	gateways  []*gateway
	shards    map[ruleset.RouteShard][]*route
	// account is shared by the namespace's routes.
	account *account
}

type gateway struct {
	objectName
	created time.Time
	ports   []port
	byName  map[string]*listener
}

// port is the listeners that share a port, of which the one with the closest hostname takes a request.
type port struct {
	number    int32
	listeners map[ruleset.HostPattern]*listener
}

type listener struct {
	gateway   *gateway
	name, key string
}

type route struct {
	*ruleset.CompiledRoute
	namespace string
	// order is "NAMESPACE/NAME", which settles a tie between routes of one age.
	order string
	// parentKeys has the key of each parent's listener.
	parentKeys []string
	account    account
	shared     *account
}

func listenerKey(namespace, gateway, listener string) string {
	return namespace + "/" + gateway + "/" + listener
}

func newGateway(namespace string, from *ruleset.Gateway) *gateway {
	g := &gateway{namespace: namespace, name: from.Name, created: from.Created, byName: map[string]*listener{}}
	for _, l := range from.Listeners {
		at := slices.IndexFunc(g.ports, func(p port) bool { return p.number == l.Port })
		if at < 0 {
			at, g.ports = len(g.ports), append(g.ports, port{l.Port, map[ruleset.HostPattern]*listener{}})
		}
		g.byName[l.Name] = &listener{gateway: g, name: l.Name, key: listenerKey(namespace, g.name, l.Name)}
		g.ports[at].listeners[l.Host] = g.byName[l.Name]
	}
	return g
}

func (r *route) name() routeName { return routeName{objectName{r.namespace, r.Name}, r.Kind} }

// InUse reports whether any namespace has a Gateway or a route in the table.
func (t *RouteTable) InUse() bool { return t.inUse.Load() }

// Replace makes the table hold the set's Gateways and routes in place of those that its namespace had.
// It compiles only the shards that are new. If it fails, nothing has changed.
func (t *RouteTable) Replace(set *ruleset.Set) error {
	old := t.parts[set.Namespace]
	if old == nil && len(set.Gateways)+len(set.Routes) == 0 {
		return nil
	}
	if old == nil {
		old = &tablePart{account: &account{allowance: namespaceSteps}}
	}
	next, added, err := old.next(set)
	if err != nil {
		return err
	}
	var removed []*route
	for shard, routes := range old.shards {
		if _, kept := next.shards[shard]; !kept {
			removed = append(removed, routes...)
		}
	}
	// Only this goroutine writes, so it can prepare the nodes while requests read the table.
	changes := t.prepare(removed, added)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.parts == nil {
		t.parts, t.gateways, t.listening = map[string]*tablePart{}, map[objectName]*gateway{}, map[ruleset.HostPattern][]*gateway{}
		t.routes, t.attached = map[routeName]*route{}, map[string]map[ruleset.HostPattern]*virtualHost{}
	}
	if !slices.Equal(old.gateways, next.gateways) {
		t.replaceGateways(old.gateways, next.gateways)
	}
	for _, r := range removed {
		delete(t.routes, r.name())
	}
	for _, r := range added {
		t.routes[r.name()] = r
	}
	t.commit(changes)
	t.parts[set.Namespace] = next
	if len(set.Gateways)+len(set.Routes) == 0 {
		delete(t.parts, set.Namespace)
	}
	t.inUse.Store(len(t.parts) > 0)
	return nil
}

// next returns the part that follows p, and the routes that it had to compile.
func (p *tablePart) next(set *ruleset.Set) (next *tablePart, added []*route, err error) {
	next = &tablePart{published: set.Gateways, gateways: p.gateways, shards: map[ruleset.RouteShard][]*route{}, account: p.account}
	if !slices.EqualFunc(p.published, set.Gateways, ruleset.Gateway.Equal) {
		next.gateways = nil
		for i := range set.Gateways {
			next.gateways = append(next.gateways, newGateway(set.Namespace, &set.Gateways[i]))
		}
	}
	for _, shard := range set.Routes {
		routes, known := p.shards[shard]
		if !known {
			compiled, err := shard.Compile()
			if err != nil {
				return nil, nil, err
			}
			for i := range compiled {
				routes = append(routes, newRoute(set.Namespace, &compiled[i], p.account))
			}
			added = append(added, routes...)
		}
		next.shards[shard] = routes
	}
	return next, added, nil
}

func newRoute(namespace string, compiled *ruleset.CompiledRoute, shared *account) *route {
	r := &route{
		CompiledRoute: compiled, namespace: namespace, order: namespace + "/" + compiled.Name,
		account: account{allowance: routeSteps}, shared: shared,
	}
	for _, parent := range r.Parents {
		r.parentKeys = append(r.parentKeys, listenerKey(parent.Namespace, parent.Gateway, parent.Listener))
	}
	return r
}

func (t *RouteTable) replaceGateways(old, next []*gateway) {
	for _, g := range old {
		delete(t.gateways, g.objectName)
		for _, host := range g.hosts() {
			t.listening[host] = slices.DeleteFunc(t.listening[host], func(other *gateway) bool { return other == g })
			if len(t.listening[host]) == 0 {
				delete(t.listening, host)
			}
		}
	}
	for _, g := range next {
		t.gateways[g.objectName] = g
		for _, host := range g.hosts() {
			t.listening[host] = append(t.listening[host], g)
		}
	}
}

func (g *gateway) hosts() (hosts []ruleset.HostPattern) {
	for _, p := range g.ports {
		hosts = slices.AppendSeq(hosts, maps.Keys(p.listeners))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// compare puts the oldest Gateway first.
func (g *gateway) compare(other *gateway) int {
	return cmp.Or(g.created.Compare(other.created), cmp.Compare(g.namespace, other.namespace), cmp.Compare(g.name, other.name))
}
