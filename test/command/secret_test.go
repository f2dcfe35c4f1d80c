package command

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// Every secret holds secretMarker. The user's name is no secret, but Redis must not learn it either.
const secretMarker, userMarker = "s3cr3tmark", "usermark"

func TestNoSecretIsShownLoggedOrStored(t *testing.T) {
	t.Parallel()
	sources := map[string]string{
		"header": "header: X-Key", "cookie": "cookie: session", "query": "query: token", "body": "bodyField: password",
		"composite": "all: [{attribute: user}, {header: X-Key}]", "user": "attribute: user",
	}
	var policies strings.Builder
	for name, source := range sources {
		fmt.Fprintf(&policies, "---\napiVersion: weir.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: %s}\nspec: {identity: [{%s}], limits: "+
			"[{name: l, algorithm: SlidingLog, rate: 2/h, penalty: {after: 1, within: 1h, ban: 1h}}]}\n", name, source)
	}
	// Compression could hide a marker in a dump.
	redis := testenv.StartRedis(t, "--rdbcompression", "no")
	sentToRedis := monitor(t, redis)
	flags := []string{
		"--policies", testenv.WriteFile(t, "policies.yaml", policies.String()), "--log-level", "debug",
		"--redis", redis.URL, "--redis-timeout", "30s", "--identity-key-file", testenv.WriteFile(t, "key", strings.Repeat("k", 32)),
	}
	// One enforcer takes the requests and the other the commands, so that all it knows passes through Redis.
	serving, asked := testenv.StartEnforcer(t, flags...), testenv.StartEnforcer(t, flags...)
	request := fmt.Sprintf(`{"path": "/?token=%[1]s", "headers": {"X-Key": "%[1]s", "Cookie": "session=%[1]s"},
		"bodyFields": {"password": "%[1]s"}, "attributes": {"user": "%[2]s"}}`, secretMarker, userMarker)
	for _, status := range []int{200, 200, 429, 429} {
		expect(t, status, "http://"+serving.HTTPAddr+"/v1/check", request)
	}

	var printed strings.Builder
	weir := func(args ...string) string {
		t.Helper()
		output, err := exec.CommandContext(t.Context(), testenv.Weir(t), append(args, "--admin-addr", asked.AdminAddr)...).CombinedOutput()
		if printed.Write(output); err != nil {
			t.Fatalf("weir %v: %v: %s", args, err, output)
		}
		return string(output)
	}
	var top enforcer.Top
	testenv.Eventually(t, func() error {
		testenv.Must(t, json.Unmarshal([]byte(weir("top", "-o", "json")), &top))
		if len(top.MostDenied) != len(sources) {
			return fmt.Errorf("top has %d rows: %v", len(top.MostDenied), top.Notes)
		}
		return nil
	})
	weir("top")
	for _, row := range top.MostDenied {
		if (row.Value == userMarker) != (row.Policy == "user") {
			t.Errorf("policy %s shows %q", row.Policy, row.Value)
		}
		switch row.Policy {
		case "header":
			weir("usage", row.Policy, row.Hash.String())
			weir("usage", row.Policy, secretMarker, "-o", "json")
			weir("grant", row.Policy, secretMarker, "--amount", "1")
			weir("ban", row.Policy, secretMarker, "--for", "1h")
		case "composite":
			weir("usage", row.Policy, "--all", "-o", "csv")
			weir("ban", row.Policy, userMarker+","+secretMarker, "--for", "1h", "-o", "json")
		default:
			weir("usage", row.Policy, "--all", "-o", "json")
			weir("ban", row.Policy, row.Hash.String(), "--for", "1h")
		}
	}
	for _, row := range top.MostDenied {
		if bans := weir("bans", row.Policy, "-o", "json"); strings.Count(bans, row.Hash.String()) != 2 {
			t.Errorf("want a ban by hand and a penalty of %s in %s", row.Hash, bans)
		}
	}
	weir("bans")
	expect(t, http.StatusTooManyRequests, "http://"+asked.HTTPAddr+"/v1/check", request)
	var dump strings.Builder
	for _, key := range redis.Client.Keys(t.Context(), "*").Val() {
		dump.WriteString(key + redis.Client.Dump(t.Context(), key).Val())
	}
	weir("unban", "header", secretMarker)
	weir("reset", "cookie", secretMarker)

	for place, c := range map[string]struct{ text, has string }{
		"the commands' output":   {printed.String(), userMarker},
		"the logs":               {serving.Logs() + asked.Logs(), "identityHash"},
		"the metrics":            {get(t, "http://"+serving.MetricsAddr+"/metrics"), "weir_bans_total"},
		"Redis's dump":           {dump.String(), "weir:default:{"},
		"what was sent to Redis": {sentToRedis(), "{peers}.questions"},
	} {
		if !strings.Contains(c.text, c.has) {
			t.Errorf("%s lacks %s, so it proves nothing", place, c.has)
		}
		if strings.Contains(c.text, secretMarker) || c.has != userMarker && strings.Contains(c.text, userMarker) {
			t.Errorf("a value is in %s:\n%s", place, c.text)
		}
	}
}

// monitor records every command that Redis runs, until stop is called.
func monitor(t *testing.T, redis *testenv.Redis) (stop func() string) {
	conn, err := net.Dial("tcp", redis.Addr)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "MONITOR\r\n")
	testenv.Must(t, err)
	return func() string {
		_, err := io.WriteString(conn, "QUIT\r\n")
		testenv.Must(t, err)
		text, err := io.ReadAll(conn)
		testenv.Must(t, err)
		return string(text)
	}
}

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	testenv.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return string(text)
}
