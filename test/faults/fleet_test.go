// Package faults_test runs three enforcers under steady load, breaks something,
// and checks the history of their decisions. docs/faults.md says what it proves.
package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	fleetSize = 3
	// limit is what each policy admits of one identity. A test is over before any of it comes back.
	limit = 4

	// shortTimeout is for the tests that wait for Redis in vain, and longTimeout for the others.
	shortTimeout = time.Second
	longTimeout  = 20 * time.Second
)

// policy is named after its fail mode and its limits, and so is its route.
type policy struct {
	name string
	mode v1alpha1.FailMode
	// increx marks the one that Redis 8.8 serves without the script.
	increx bool
}

var policies, manifests = func() (policies []*policy, manifests string) {
	window := fmt.Sprintf("{name: window, algorithm: FixedWindow, rate: %d/366d}", limit)
	bucket := fmt.Sprintf("{name: bucket, algorithm: TokenBucket, capacity: %d, rate: %[1]d/h}", limit)
	for _, limits := range [][2]string{
		{"window", window},
		{"bucket", bucket},
		{"sliding", fmt.Sprintf("{name: sliding, algorithm: SlidingWindow, rate: %d/366d}", limit)},
		{"log", fmt.Sprintf("{name: log, algorithm: SlidingLog, rate: %d/h}", limit)},
		{"pair", window + ", " + bucket},
	} {
		for _, mode := range []v1alpha1.FailMode{v1alpha1.FailOpen, v1alpha1.FailClosed, v1alpha1.FailLocal} {
			name := strings.ToLower(string(mode)) + "-" + limits[0]
			policies = append(policies, &policy{name: name, mode: mode, increx: name == "open-window"})
			manifests += manifest(name, name, mode, "limits: ["+limits[1]+"]")
		}
	}
	return policies, manifests
}()

func manifest(name, route string, mode v1alpha1.FailMode, fields string) string {
	return fmt.Sprintf(`---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: %s}
spec: {routes: [{routeName: %s}], identity: [{attribute: user}], failMode: %s, %s}
`, name, route, mode, fields)
}

func policyNamed(name string) *policy {
	return policies[slices.IndexFunc(policies, func(p *policy) bool { return p.name == name })]
}

// fleet is the enforcers of one test.
type fleet struct {
	t         testing.TB
	enforcers []*testenv.Enforcer
	client    *http.Client
}

func startFleet(t testing.TB, timeout time.Duration, args ...string) *fleet {
	t.Helper()
	f := newFleet(t)
	for range fleetSize {
		f.add(timeout, args...)
	}
	return f
}

func newFleet(t testing.TB) *fleet {
	client := &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	t.Cleanup(client.CloseIdleConnections)
	return &fleet{t: t, client: client}
}

func (f *fleet) add(timeout time.Duration, args ...string) {
	f.t.Helper()
	f.enforcers = append(f.enforcers, testenv.StartEnforcer(f.t, append([]string{
		"--policies", testenv.WriteFile(f.t, "policies.yaml", manifests), "--redis-timeout", timeout.String(),
	}, args...)...))
}

// metric adds up an enforcer's series of one name, or those with a label of this value.
func (f *fleet) metric(enforcer int, name string, labelValue ...string) (sum float64) {
	f.t.Helper()
	response, err := f.client.Get("http://" + f.enforcers[enforcer].MetricsAddr + "/metrics")
	testenv.Must(f.t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	testenv.Must(f.t, err)
	for _, m := range families[name].GetMetric() {
		if len(labelValue) == 0 || slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetValue() == labelValue[0] }) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return sum
}

// total adds a metric up over the fleet.
func (f *fleet) total(name string, labelValue ...string) (sum float64) {
	f.t.Helper()
	for i := range f.enforcers {
		sum += f.metric(i, name, labelValue...)
	}
	return sum
}

// awaitMetric waits until a metric has moved on some enforcer.
func (f *fleet) awaitMetric(name string, labelValue ...string) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		if f.total(name, labelValue...) == 0 {
			return fmt.Errorf("%s%q is 0", name, labelValue)
		}
		return nil
	})
}

// awaitUp waits until this many enforcers say that Redis is up.
func (f *fleet) awaitUp(want int) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		if up := int(f.total("weir_redis_up")); up != want {
			return fmt.Errorf("weir_redis_up is 1 on %d enforcers, want %d", up, want)
		}
		return nil
	})
}
