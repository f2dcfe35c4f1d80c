package enforcer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/body"
	"github.com/weir-dev/weir/internal/testenv"
)

type order = enforcer.BanOrder

const (
	roomy     = "limits: [{name: l, algorithm: FixedWindow, rate: 1000/h}]"
	punishing = "limits: [{name: l, algorithm: FixedWindow, rate: 1/h, penalty: {after: 1, within: 1h, ban: 2h}}]"
)

func (r *rig) ban(o order) *enforcer.BanList {
	r.t.Helper()
	o.For = cmp.Or(o.For, time.Hour)
	list, err := r.Ban(r.t.Context(), o)
	testenv.Must(r.t, err)
	return list
}

func (r *rig) unban(o order) *enforcer.BanList {
	r.t.Helper()
	list, err := r.Unban(r.t.Context(), o)
	testenv.Must(r.t, err)
	return list
}

func (r *rig) syncBans() *rig {
	r.t.Helper()
	testenv.Must(r.t, r.SyncBans(r.t.Context()))
	return r
}

// bans words all the pages of the default namespace's bans.
func (r *rig) bans(ctx context.Context) string {
	r.t.Helper()
	var rows []string
	for query, first := (enforcer.BanQuery{}), true; first || query.Cursor != ""; first = false {
		page, err := r.Bans(ctx, query)
		testenv.Must(r.t, err)
		for _, ban := range page.Bans {
			rows = append(rows, fmt.Sprint(ban.Cause, " ", ban.Source, " ", cmp.Or(ban.Policy, "*"), " ", time.Duration(ban.LeftMs)*time.Millisecond))
		}
		query.Cursor = page.Next
	}
	slices.Sort(rows)
	return strings.Join(rows, ", ")
}

func onPath(path string, req request) request {
	req.Path = path
	return req
}

func TestABanHoldsOnEveryEnforcerUntilItEnds(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		const policy = "p: identity: [{clientIP: {}}], " + roomy
		other := r.apply(policy).another().apply(policy)
		client := fromAddress("203.0.113.5")
		r.ban(order{Identity: "203.0.113.5"})
		d := r.expect(client, 429)
		same(t, "the reason", d.Reason, enforcer.Banned)
		same(t, "the wait", d.RetryAfter, time.Hour)
		other.syncBans().expect(client, 429)
		other.expect(fromAddress("203.0.113.6"), 200)
		// An enforcer may learn of a ban before it has the namespace's policies, and keeps it when they change.
		r.another().syncBans().apply(policy).apply(policy).expect(client, 429)

		usage := other.usage(target{Policy: "p", Identity: "203.0.113.5"})
		same(t, "usage", figures(usage), "l 0/1000+0=0")
		same(t, "the ban in usage", usage.Counters[0].BannedMs, time.Hour.Milliseconds())

		other.unban(order{Identity: "203.0.113.5"})
		r.syncBans().expect(client, 200)
		r.ban(order{Identity: "203.0.113.5", For: time.Minute})
		r.pass(time.Minute - time.Microsecond)
		r.expect(client, 429)
		r.pass(time.Microsecond)
		r.expect(client, 200)
		same(t, "the bans", r.bans(t.Context()), "")
	})
}

func TestWhatABanCovers(t *testing.T) {
	policies := []string{
		"login: routes: [{path: /login}], exempt: [{methods: [GET]}], identity: [{bodyField: name, ignoreCase: true}], response: {statusCode: 403}, " + roomy,
		"api: routes: [{path: /api}], identity: [{header: X-Key}, {clientIP: {ipv4Prefix: 24}}], " + roomy,
		"orgs: routes: [{path: '/orgs/{org}'}], identity: [{all: [{pathParam: org}, {attribute: user}]}], " + roomy,
		"trial: mode: Shadow, routes: [{path: /trial}], identity: [{attribute: user}], " + roomy,
	}
	at := func(path, ip string, headers ...string) request { return onPath(path, fromAddress(ip, headers...)) }
	form := func(path, text string) request {
		return request{Method: "POST", Path: path, Body: body.New([]byte(text), []string{"application/x-www-form-urlencoded"}, nil, 1<<10)}
	}
	var crowd []string
	for i := range enforcer.MaxValues {
		crowd = append(crowd, "X-Key", fmt.Sprint(i))
	}
	const ip = "192.0.2.1"
	for name, c := range map[string]struct {
		ban     order
		status  int
		barred  []request
		allowed []request
	}{
		"an address": {order{Identity: ip}, 429,
			[]request{at("/unlimited", ip), at("/api", "::ffff:"+ip), at("/", "64:ff9b::"+ip)},
			[]request{at("/api", "192.0.2.2"), {Path: "/api"}, {Namespace: "neighbour", IP: netip.MustParseAddr(ip)}}},
		"an IPv6 address": {order{Identity: "2001:db8::1"}, 429, []request{at("/", "2001:db8::2")}, []request{at("/", "2001:db8:0:1::1")}},
		"a network": {order{Identity: "10.1.2.3/15"}, 429,
			[]request{at("/", "10.0.0.0"), at("/", "10.1.255.255")}, []request{at("/", "10.2.0.0"), at("/", "2001:db8::1")}},
		"an address on a policy's routes": {order{Policy: "login", Identity: ip}, 403,
			[]request{at("/login", ip), at("//Login/", ip)},
			[]request{at("/api", ip), {Method: "GET", Path: "/login", IP: netip.MustParseAddr(ip)}}},
		"a header": {order{Identity: "k1", Source: "X-Key"}, 429,
			[]request{at("/unlimited", ip, "X-Key", "k1"), at("/api", ip, "X-Key", "k2", "x-key", "k1")},
			[]request{at("/api", ip, "X-Key", "k2"), {Namespace: "neighbour", Headers: fields("X-Key", "k1")}}},
		"a header in a crowd": {order{Identity: "k1", Source: "X-Key"}, 400, []request{at("/unlimited", ip, append(crowd, "X-Key", "k1")...)}, nil},
		"a header on a policy's routes": {order{Policy: "api", Identity: "k1"}, 429,
			[]request{at("/api", ip, "X-Key", "k1")}, []request{at("/unlimited", ip, "X-Key", "k1")}},
		"a body field": {order{Identity: "Ann", Source: "bodyField"}, 429,
			[]request{form("/login", "name=ANN")}, []request{form("/login", "name=bob"), form("/api", "name=ann")}},
		"a composite": {order{Policy: "orgs", Identity: "acme,ann"}, 429,
			[]request{onPath("/orgs/acme", asUser("ann"))}, []request{onPath("/orgs/acme", asUser("bob")), onPath("/orgs/other", asUser("ann"))}},
		"a Shadow policy's routes": {order{Policy: "trial", Identity: "ann"}, 429,
			[]request{onPath("/trial", asUser("ann"))}, []request{onPath("/api", asUser("ann"))}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, enforcer.Options{}).apply(policies...)
			testenv.Must(t, r.Apply(ruleSet(t, "neighbour", policies...)))
			r.ban(c.ban)
			for _, req := range c.barred {
				r.expect(req, c.status)
			}
			for _, req := range c.allowed {
				r.expect(req, 200)
			}
			r.unban(c.ban)
			r.expect(c.barred[0], 200)
		})
	}
}

func TestAGatewaysOwnerBansOthersRequestsOnlyByItsPolicyOnTheGateway(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge, policyOn("infra/front", "", "Gateway/edge"), policyOn("shop/cart", "", "HTTPRoute/main/cart"),
		httpRoute("shop/main", onEdge+"hostnames: [shop.example], "+rules("cart: path: {value: /cart}", "rest: path: {value: /}")))
	from := func(ip, path string) request {
		req := through(t, "infra/edge", to("shop.example"+path))
		req.IP, req.DryRun = netip.MustParseAddr(ip), true
		return req
	}
	r.ban(order{Namespace: "infra", Identity: "192.0.2.1"})
	r.expect(from("192.0.2.1", "/"), 200)
	r.ban(order{Namespace: "infra", Policy: "front", Identity: "192.0.2.2"})
	r.expect(from("192.0.2.2", "/"), 429)
	r.ban(order{Namespace: "shop", Policy: "cart", Identity: "192.0.2.3"})
	r.expect(from("192.0.2.3", "/cart"), 429)
	r.expect(from("192.0.2.3", "/"), 200)

	probe := from("192.0.2.3", "/cart")
	probe.Namespace = "shop"
	if list, err := r.BansOn(t.Context(), &probe); err != nil || len(list.Bans) != 1 {
		t.Errorf("got %+v, %v, want the ban on the rule", list, err)
	}
}

func TestReplacingADefaultLiftsNoBanUnderIt(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	set := ruleSet(t, "default", "cluster/default: "+roomy, "own: replaces: [cluster/default], "+roomy)
	set.Policies[0].Replaceable = true
	testenv.Must(t, r.Apply(set))
	r.meets(fromAddress("192.0.2.1"), "own")
	r.ban(order{Policy: "cluster/default", Identity: "192.0.2.1"})
	r.expect(fromAddress("192.0.2.1"), 429)
}

func TestABannedAddressDoesNotHaveItsBodyRead(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply("login: identity: [{bodyField: name}], " + roomy)
	r.ban(order{Identity: "ann"})
	r.ban(order{Identity: "192.0.2.1"})
	for ip, want := range map[string]enforcer.Reason{"192.0.2.1": enforcer.Banned, "192.0.2.2": enforcer.NeedsBody} {
		same(t, ip, r.decide(request{IP: netip.MustParseAddr(ip), BodyPending: true}).Reason, want)
	}
}

func TestPenaltiesAreListedAndLifted(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply("p: identity: [{header: X-Key}], " + punishing)
		first, second := fromAddress("192.0.2.1", "X-Key", "first"), fromAddress("192.0.2.1", "X-Key", "second")
		r.expect(fromAddress("192.0.2.1", "X-Key", "innocent"), 200)
		r.expect(first, 200, 429, 429)
		hash := loggedHash.FindStringSubmatch(r.log.String())[1]
		r.expect(second, 200, 429, 429)
		r.ban(order{Identity: hash})
		same(t, "the bans", r.bans(t.Context()), "Manual header:x-key * 1h0m0s, Penalty header:x-key p 2h0m0s, Penalty header:x-key p 2h0m0s")
		for want, req := range map[enforcer.BanCause]request{enforcer.BannedByHand: first, enforcer.BannedByPenalty: second} {
			list, err := r.BansOn(t.Context(), &req)
			if err != nil || len(list.Bans) != 1 || list.Bans[0].Cause != want {
				t.Errorf("got %+v, %v, want one ban with the cause %s", list, err, want)
			}
		}

		same(t, "the bans that a value lifts", len(r.unban(order{Identity: "first"}).Bans), 2)
		r.expect(first, 200)
		same(t, "the bans", r.bans(t.Context()), "Penalty header:x-key p 2h0m0s")
		r.expect(second, 429)
	})
}

func TestBadBansNameTheCause(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply("p: identity: [{header: X-Key}, {cookie: id}], "+roomy, "ip: identity: [{clientIP: {}}], "+roomy)
	for want, o := range map[string]order{
		`no policy "absent" in force; it has p, ip`:       {Policy: "absent", Identity: "192.0.2.1"},
		`knows no namespace "absent"`:                     {Namespace: "absent", Identity: "192.0.2.1"},
		"give an identity":                                {},
		"is no valid address or CIDR":                     {Identity: "192.0.2.0/33"},
		"no valid address or CIDR, such as":               {Identity: "192.0.2.256"},
		"no valid address":                                {Identity: "2001:db8:::1/64"},
		"valid address or CIDR":                           {Identity: "10.0/16"},
		"0.0.0.0/0 is too wide":                           {Identity: "0.0.0.0/0"},
		"the hash is malformed":                           {Identity: "hash:short"},
		"holds anything under hash:AAAAbbbbCCCCdddd":      {Identity: "hash:AAAAbbbbCCCCdddd"},
		`choose with "source" from header:x-key, cookie`:  {Identity: "k1"},
		"fits nothing that policy ip counts by: clientIP": {Policy: "ip", Identity: "k1"},
		"ip is a policy":                                  {Identity: "ip"},
		"from a second to 366 days":                       {Identity: "192.0.2.1", For: -time.Hour},
		"the reason is longer":                            {Identity: "192.0.2.1", Reason: strings.Repeat("x", 201)},
	} {
		o.For = cmp.Or(o.For, time.Hour)
		_, err := r.Ban(t.Context(), o)
		mentions(t, err, want)
	}
	same(t, "the bans", r.bans(t.Context()), "")

	r.ban(order{Identity: "192.0.2.0/24"})
	_, err := r.Unban(t.Context(), order{Identity: "192.0.2.1"})
	mentions(t, err, "no ban of its own that you can lift in namespace default; but 192.0.2.0/24 is banned by hand from the whole namespace")
	r.ban(order{Policy: "ip", Identity: "198.51.100.1"})
	_, err = r.Unban(t.Context(), order{Policy: "p", Identity: "198.51.100.1"})
	mentions(t, err, "but 198.51.100.1 is banned by hand from the routes of policy ip")
	_, err = r.Unban(t.Context(), order{Identity: "ip"})
	mentions(t, err, "ip is a policy")
}

func TestTheBanOfAPolicyThatIsGoneIsDormant(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply("p: " + roomy)
	ban := order{Policy: "p", Identity: "192.0.2.1"}
	r.ban(ban)
	r.apply().expect(fromAddress("192.0.2.1"), 200)
	same(t, "dormant", r.unban(ban).Bans[0].Dormant, true)
	r.apply("p: "+roomy).expect(fromAddress("192.0.2.1"), 200)
}

func TestATenantChangesNothingOfAClusterPolicy(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	byAddress := "identity: [{clientIP: {}}], " + punishing
	set := ruleSet(t, "default", "cluster/shared: routes: [{path: /shared}], "+byAddress, "cluster/own: routes: [{path: /own}], "+byAddress, "cluster/quota: "+roomy)
	set.Policies[0].SharedCounters = true
	testenv.Must(t, r.Apply(set))
	tenant := enforcer.WithActor(t.Context(), enforcer.Actor{Name: "tess", TokenID: "t1", Namespace: "default"})
	const ip = "192.0.2.1"
	r.expect(onPath("/shared", fromAddress(ip)), 200, 429)
	r.expect(onPath("/own", fromAddress(ip)), 200, 429)
	r.ban(order{Policy: "cluster/quota", Identity: ip})
	before := r.bans(t.Context())
	same(t, "an administrator's list", before, "Manual clientIP cluster/quota 1h0m0s, Penalty clientIP cluster/own 2h0m0s, Penalty clientIP cluster/shared 2h0m0s")
	same(t, "the tenant's list", r.bans(tenant), "Manual clientIP cluster/quota 1h0m0s, Penalty clientIP cluster/own 2h0m0s")

	second := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"reset":                     second(r.Reset(tenant, target{Policy: "cluster/quota"})),
		"grant":                     second(r.Grant(tenant, target{Policy: "cluster/quota"}, 1)),
		"ban":                       second(r.Ban(tenant, order{Policy: "cluster/quota", Identity: ip, For: time.Second})),
		"unban":                     second(r.Unban(tenant, order{Policy: "cluster/own", Identity: ip})),
		"a shared identity's usage": second(r.Usage(tenant, target{Policy: "cluster/shared", Identity: ip})),
	} {
		if !errors.Is(err, enforcer.ErrForbidden) {
			t.Errorf("%s: got %v, want it forbidden", name, err)
		}
	}
	mentions(t, second(r.Unban(tenant, order{Identity: ip})), "only an administrator can lift")
	same(t, "the bans afterwards", r.bans(t.Context()), before)
	usage, err := r.Usage(tenant, target{Policy: "cluster/quota"})
	testenv.Must(t, err)
	same(t, "the quota", figures(usage), "l 2/1000+0=998")

	testenv.Must(t, second(r.Ban(tenant, order{Identity: "192.0.2.2", For: time.Hour})))
	if log := r.log.String(); !strings.Contains(log, "for=1h0m0s user=tess tokenID=t1") || strings.Contains(log, "192.0.2") {
		t.Errorf("want the user in the log, and no address:\n%s", log)
	}
}

func TestBansAreBoundedForEachNamespace(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	// A long source fills the room for text in a fraction of the bans.
	policies := []string{"cluster/c: " + roomy, "p: identity: [{attribute: " + strings.Repeat("a", 4<<10) + "}], " + roomy}
	r.apply(policies...)
	testenv.Must(t, r.Apply(ruleSet(t, "neighbour", policies...)))
	var err error
	made := 0
	for ; err == nil && made <= enforcer.MaxBans; made++ {
		_, err = r.Ban(t.Context(), order{Identity: fmt.Sprint("u", made), For: time.Hour})
	}
	mentions(t, err, "no room for another ban")
	r.ban(order{Identity: "u0", For: 2 * time.Hour})
	r.ban(order{Namespace: "neighbour", Identity: "one more"})
	r.ban(order{Policy: "cluster/c", Identity: "192.0.2.1"})
	r.pass(time.Hour)
	r.ban(order{Identity: "one more"})
}
