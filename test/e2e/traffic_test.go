//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/internal/testenv"
)

// request is a body for /v1/check.
type request struct {
	Namespace  string            `json:"namespace"`
	Route      string            `json:"route,omitempty"`
	Method     string            `json:"method,omitempty"`
	Path       string            `json:"path,omitempty"`
	IP         string            `json:"ip,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	DryRun     bool              `json:"dryRun,omitempty"`
}

// answer is a status and a body. A call that failed has status 0, and the error for a body.
type answer struct {
	status int
	body   string
}

// send reaches a pod or a Service through the API server, which works from outside any cluster.
func (c *cluster) send(method, namespace, target, path, body string) answer {
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/%s/proxy%s", c.Config.Host, namespace, target, path)
	call, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	response, err := c.client.Do(call)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, string(text)}
}

// check asks the enforcers' Service, from the relay.
func (c *cluster) check(r request) answer {
	body, _ := json.Marshal(r) // A request holds only text and a flag.
	return c.send(http.MethodPost, gateway, "pods/relay:8000", "/v1/check", string(body))
}

func (a answer) is(status int) error {
	if a.status != status {
		return fmt.Errorf("got %d, want %d: %s", a.status, status, a.body)
	}
	return nil
}

// remaining is what is left of the only limit that applied.
func (a answer) remaining(t *testing.T) int {
	t.Helper()
	var decision struct{ Limits []struct{ Remaining int } }
	if err := json.Unmarshal([]byte(a.body), &decision); err != nil || len(decision.Limits) != 1 {
		t.Fatalf("want a decision with one limit, got %d: %s", a.status, a.body)
	}
	return decision.Limits[0].Remaining
}

// flood sends a request from eight clients for as long as more says so, and counts the answers by status.
func (c *cluster) flood(t *testing.T, r request, more func() bool) map[int]int {
	var (
		clients  sync.WaitGroup
		mu       sync.Mutex
		statuses = map[int]int{}
	)
	for range 8 {
		clients.Go(func() {
			for more() {
				a := c.check(r)
				mu.Lock()
				if statuses[a.status]++; statuses[a.status] == 1 && a.status != http.StatusOK && a.status != http.StatusTooManyRequests {
					t.Logf("the first %d: %s", a.status, a.body)
				}
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	return statuses
}

// underLoad runs disturb during steady traffic, and checks that every request was allowed, and counted once.
func (c *cluster) underLoad(t *testing.T, disturb func()) {
	t.Helper()
	c.enforce(t, shop, "roomy", `{routes: [{routeName: roomy}], failMode: Closed,
  limits: [{name: daily, algorithm: FixedWindow, start: FirstRequest, rate: 10000000/d}]}`)
	roomy := request{Namespace: shop, Route: "roomy"}
	before := c.check(roomy).remaining(t)

	var (
		load     sync.WaitGroup
		over     atomic.Bool
		statuses map[int]int
	)
	func() {
		load.Go(func() {
			statuses = c.flood(t, roomy, func() bool {
				time.Sleep(25 * time.Millisecond)
				return !over.Load()
			})
		})
		defer load.Wait()
		defer over.Store(true)
		disturb()
	}()

	counted := before - 1 - c.check(roomy).remaining(t)
	t.Logf("answers by status: %v", statuses)
	if counted == 0 || !maps.Equal(statuses, map[int]int{http.StatusOK: counted}) {
		t.Errorf("Redis counted %d requests: want that many answers, all 200", counted)
	}
}

// awaitRedis returns once many calls in a row, and so every enforcer, can count again.
func (c *cluster) awaitRedis(t *testing.T) {
	t.Helper()
	c.enforce(t, shop, "probe", `{routes: [{routeName: probe}], failMode: Closed, limits: [{name: any, algorithm: TokenBucket, rate: 1/s}]}`)
	testenv.Eventually(t, func() error {
		statuses := c.flood(t, request{Namespace: shop, Route: "probe", DryRun: true}, times(100))
		if statuses[http.StatusOK] != 100 {
			return fmt.Errorf("answers by status: %v", statuses)
		}
		return nil
	})
}

// times returns a function that is true n times.
func times(n int64) func() bool {
	var calls atomic.Int64
	return func() bool { return calls.Add(1) <= n }
}
