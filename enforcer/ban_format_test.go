package enforcer_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// A release must read the bans that the last one stored. They are sealed with a random nonce, so the test reads them and does not compare them.
func TestStoredBansAreFrozen(t *testing.T) {
	const golden = "testdata/bans.golden"
	r := newRig(t, enforcer.Options{Store: openRedis(t, sharedRedis.URL, ""), Prefix: "bans", IdentityKey: []byte("key")})
	r.apply("p: identity: [{header: X-Key}], " + roomy)
	stored := map[string][]byte{}
	if *update {
		writer := r.another().apply("p: identity: [{header: X-Key}], " + roomy)
		writer.ban(order{Identity: "192.0.2.0/24"})
		writer.ban(order{Policy: "p", Identity: "k1"})
		for _, key := range sharedRedis.Client.Keys(t.Context(), "bans:*bans*").Val() {
			stored[key] = []byte(sharedRedis.Client.Get(t.Context(), key).Val())
		}
		text, err := json.MarshalIndent(stored, "", "  ")
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(golden, append(text, '\n'), 0o644))
	}
	text, err := os.ReadFile(golden)
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(text, &stored))
	for key, value := range stored {
		testenv.Must(t, sharedRedis.Client.Set(t.Context(), key, value, time.Hour).Err())
	}

	r.syncBans().expect(fromAddress("192.0.2.7"), 429)
	r.expect(fromAddress("198.51.100.1", "X-Key", "k1"), 429)
	r.expect(fromAddress("198.51.100.1", "X-Key", "k2"), 200)
}
