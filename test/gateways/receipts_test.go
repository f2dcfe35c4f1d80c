package gateways

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	ownReceipt = enforcer.HeaderReceipt + ": from-the-client"
	oneSlot    = "limits: [{name: l, algorithm: Concurrency, capacity: 1}]"
)

// slots has a policy that sends its figures and one that hides them, since a recipe may treat the two apart.
var slots = policy("shown", "routes: [{path: /shown}, {routeName: post_create}], "+oneSlot) +
	policy("hidden", "routes: [{path: /hidden}], response: {hideHeaders: true}, "+oneSlot)

type apiAnswer struct {
	Reason enforcer.Reason
	Limits []apiLimit
}

type apiLimit struct {
	Name             string
	Limit, Remaining int
}

// callAPI calls the JSON API, as an app does.
func (s *stack) callAPI(path, body string) (a apiAnswer) {
	s.t.Helper()
	response, err := http.Post("http://"+s.enforcer.HTTPAddr+path, "application/json", strings.NewReader(body))
	testenv.Must(s.t, err)
	defer response.Body.Close()
	testenv.Must(s.t, json.NewDecoder(response.Body).Decode(&a))
	return a
}

// settle settles the one receipt that the app got with its last request, and returns it.
func (s *stack) settle() string {
	s.t.Helper()
	receipts := s.received.Load().Values(enforcer.HeaderReceipt)
	if len(receipts) != 1 {
		s.t.Fatalf("the app got the receipts %q, want one", receipts)
	}
	if got := s.callAPI("/v1/settle", fmt.Sprintf(`{"receipt": %q, "status": 200}`, receipts[0])); got.Reason != enforcer.Settled {
		s.t.Fatalf("settling %q: got %s", receipts[0], got.Reason)
	}
	return receipts[0]
}

func eachProxy(t *testing.T, policies string, test func(*testing.T, gateway, *stack)) {
	for _, g := range gateways {
		if g.proxies {
			t.Run(g.name, func(t *testing.T) {
				s := newStack(t, policies)
				s.serve(testenv.Example{Name: g.name})
				test(t, g, s)
			})
		}
	}
}

func TestTheAppAloneGetsTheReceipt(t *testing.T) {
	eachProxy(t, slots, func(t *testing.T, g gateway, s *stack) {
		paths := []string{"/shown", "/hidden"}
		if g.name == extProc {
			// The enforcer settles by itself.
			paths = nil
		}
		for _, path := range paths {
			for _, sent := range [][]string{nil, {ownReceipt}, {ownReceipt, strings.ToLower(ownReceipt)}, {"Connection: keep-alive, x-Weir-Receipt"}} {
				got := s.expect(200, "GET "+path, sent...)
				if receipt := s.settle(); strings.Contains(fmt.Sprint(got), receipt) {
					t.Errorf("the client got the receipt: %v", got)
				}
			}
			s.expect(200, "GET "+path)
			s.expect(429, "GET "+path)
			s.settle()
		}

		expectNone := func(path string) {
			t.Helper()
			s.expect(200, "GET "+path, ownReceipt)
			if got := s.received.Load().Values(enforcer.HeaderReceipt); got != nil {
				t.Errorf("%s: the app got the receipts %q, want none", path, got)
			}
		}
		expectNone("/about")
		expectNone("/posts")
		if g.name == extProc {
			expectNone("/shown")
		}
		if g.withoutEnforcer == 200 {
			s.enforcer.Kill()
			expectNone("/shown")
		}
	})
}

// PHP would read either as HTTP_X_WEIR_RECEIPT.
func TestAnotherSpellingOfTheReceiptNeverReachesTheApp(t *testing.T) {
	eachProxy(t, slots, func(t *testing.T, _ gateway, s *stack) {
		for _, name := range []string{"X_Weir_Receipt", "x-weir.receipt"} {
			// A gateway may drop the header before the enforcer sees it.
			if got := s.send("GET /about", "", name+": junk"); got.status != 400 && (got.status != 200 || s.received.Load().Get(name) != "") {
				t.Errorf("%s: got %d, and the app %v", name, got.status, s.received.Load())
			}
		}
	})
}

// nginx takes a head that overflows its buffer for an outage, and the app would get no receipt.
func TestTheLargestReceiptReachesTheApp(t *testing.T) {
	var limits []string
	for i := range 16 {
		limits = append(limits, fmt.Sprintf("{name: l%062d, algorithm: SlidingLog, rate: 10000/366d, counts: Cost, reserve: 1000, countStatuses: ['401', '403']}", i))
	}
	spec := "routes: [{path: /large}], identity: [{query: u}], limits: [" + strings.Join(limits, ", ") + "]"
	eachProxy(t, policy(strings.Repeat("a", 63), spec)+policy(strings.Repeat("b", 63), spec), func(t *testing.T, g gateway, s *stack) {
		s.expect(200, "GET /large?u=1&u=2&u=3&u=4&u=5&u=6&u=7&u=8")
		if g.name != extProc {
			t.Logf("a receipt for 256 counters has %d bytes", len(s.settle()))
		}
	})
}

// These recipes know nothing of receipts. Each request keeps its slot, and no client learns how to free it.
func TestReleasedRecipesKeepTheReceiptFromTheClient(t *testing.T) {
	for name, path := range map[string]string{"nginx": "/shown", "traefik": "/shown", "caddy": "/shown", "php": "/posts"} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, slots)
			s.serve(testenv.Example{Name: name, Root: testenv.Path("test", "gateways", "testdata", "235ed7e")})
			for _, status := range []int{200, 429} {
				if got := s.expect(status, "GET "+path); strings.Contains(strings.ToLower(fmt.Sprint(got)), "receipt") {
					t.Errorf("the client got a receipt: %v", got)
				}
			}
		})
	}
}
