package enforcer_test

import (
	"regexp"
	"testing"

	"github.com/weir-dev/weir/enforcer"
)

var loggedHash = regexp.MustCompile(`msg=denied .* identityHash=(\S+)`)

func TestCommandsTakeTheHashThatTheLogPrints(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(`p: identity: [{header: X-Key}], limits: [
			{name: key, algorithm: FixedWindow, rate: 2/h, penalty: {after: 1, within: 1h, ban: 1h}},
			{name: slow, algorithm: TokenBucket, rate: 9/d},
			{name: ip, algorithm: FixedWindow, rate: 9/h, identity: [{clientIP: {}}]}]`)
		client := fromAddress("192.0.2.1", "x-key", "secret")
		r.expect(client, 200, 200, 429, 429)
		hashed := target{Policy: "p", Identity: loggedHash.FindStringSubmatch(r.log.String())[1]}

		usage := r.usage(hashed)
		same(t, "the source", usage.Source, "header:x-key")
		same(t, "usage", figures(usage), "key 2/2+0=0, slow 2/9+0=7")
		same(t, "banned", usage.Counters[0].BannedMs > 0, true)
		same(t, "a grant", figures(r.grant(target{Policy: "p", Identity: hashed.Identity, Limit: "slow"}, 1)), "slow 1/9+0=8")
		same(t, "a reset", figures(r.reset(hashed)), "key 0/2+0=2, slow 0/9+0=9")
		r.expect(client, 200, 200)
	})
}

func TestAHashThatFitsNothingIsAnError(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(byUser("name: l, algorithm: FixedWindow, rate: 1/h"),
		"everyone: limits: [{name: l, algorithm: FixedWindow, rate: 1/h}]")
	for _, c := range []struct{ policy, identity, want string }{
		{"p", "hash:AAAAbbbbCCCCdddd", "no counter of policy p in namespace default holds anything under hash:AAAAbbbbCCCCdddd"},
		{"p", "hash:short", "the hash is malformed"},
		{"everyone", "hash:AAAAbbbbCCCCdddd", "it counts by shared"},
		{"absent", "hash:AAAAbbbbCCCCdddd", `no policy "absent"`},
	} {
		_, err := r.Usage(t.Context(), target{Policy: c.policy, Identity: c.identity})
		mentions(t, err, c.want)
	}
}

func TestTheHashOfAnAddressAlsoFindsItsNetwork(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(`p: identity: [{clientIP: {}}], limits: [{name: own, algorithm: FixedWindow, rate: 9/h},
		{name: network, algorithm: FixedWindow, rate: 9/h, identity: [{clientIP: {ipv4Prefix: 24}}]}]`)
	r.expect(fromAddress("192.0.2.1"), 200)
	r.expect(fromAddress("192.0.2.2"), 200)
	hash := r.usage(target{Policy: "p", Identity: "192.0.2.1"}).Hash
	same(t, "usage", figures(r.usage(target{Policy: "p", Identity: hash.String()})), "own 1/9+0=8, network 2/9+0=7")
}
