package cli_test

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir-dev/weir/internal/testenv"
)

// runWith runs the scripts of a folder against servers, whose addresses are in variables.
func runWith(t *testing.T, dir string, variables map[string]string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			for name, value := range variables {
				env.Setenv(name, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "check": check, "await": await},
	})
}

// check asks an enforcer once for each status: check ADDRESS BODY 200 429.
func check(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 3 {
		ts.Fatalf("usage: check ADDRESS BODY STATUS...")
	}
	for i, want := range args[2:] {
		if status, body := ask(ts, args[0], args[1]); status != want {
			ts.Fatalf("call %d got %s %s, want %s", i+1, status, body, want)
		}
	}
}

// await asks an enforcer until it gives a status: await ADDRESS BODY 429.
func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: await ADDRESS BODY STATUS")
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if status, body := ask(ts, args[0], args[1]); status == args[2] {
			return
		} else if time.Since(start) > testenv.Patience {
			ts.Fatalf("got %s %s, want %s", status, body, args[2])
		}
	}
}

func ask(ts *testscript.TestScript, addr, request string) (status string, body []byte) {
	response, err := http.Post("http://"+addr+"/v1/check", "application/json", strings.NewReader(request))
	ts.Check(err)
	body, err = io.ReadAll(response.Body)
	ts.Check(errors.Join(err, response.Body.Close()))
	return strconv.Itoa(response.StatusCode), body
}

func TestAdminScripts(t *testing.T) {
	t.Parallel()
	policies, redis := "--policies="+testenv.Path("internal", "cli", "testdata", "admin", "policies.yaml"), testenv.StartRedis(t)
	a := testenv.StartEnforcer(t, policies, "--redis", redis.URL, "--redis-timeout=30s")
	b := testenv.StartEnforcer(t, policies, "--redis", redis.URL, "--redis-timeout=30s")
	cutOff := testenv.StartEnforcer(t, policies, "--redis=redis://"+testenv.FreeAddr(t))
	runWith(t, "testdata/admin", map[string]string{
		"WEIR_ADMIN_ADDR": a.AdminAddr, "A": a.HTTPAddr, "B": b.HTTPAddr, "B_ADMIN": b.AdminAddr,
		"POLICIES": strings.TrimPrefix(policies, "--policies="), "NO_REDIS": cutOff.AdminAddr, "METRICS": a.MetricsAddr, "NOTHING": testenv.FreeAddr(t),
		"NO_REDIS_HTTP": cutOff.HTTPAddr,
	})
}
