package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	scaleNamespaces = 1000
	scalePolicies   = 10 // in each namespace
	scaleEdits      = 500
)

// BenchmarkScale is part of `make bench-scale`. It runs once, and fails if it misses a bar.
func BenchmarkScale(b *testing.B) {
	w := newWorld(b, 2)
	// With the controller away, each ConfigMap is written once and not ten times, which shortens the set-up.
	w.controller.Stop()
	w.populate()
	w.controller.Restart()
	w.awaitAllReady()
	b.Logf("%d policies are Ready", scaleNamespaces*scalePolicies)

	latencies := w.timeEdits()
	b.Logf("%-18s %7.1f", "edit-p50-ms", latencies[len(latencies)/2].Seconds()*1000)
	reportAgainst(b, "edit-p99-ms", latencies[len(latencies)*99/100].Seconds()*1000, 250)
	w.awaitAllReady()

	before, writes := w.versions(), w.writes()
	p := scalePolicy(0, 0, 1)
	w.edit(p, func() { p.Spec = scalePolicy(0, 0, 1).Spec })
	w.awaitReady(p)
	w.awaitQuiet()
	if written := w.writtenSince(before); !slices.Equal(written, []string{"tenant-0/policy-0", system + "/weir-rules-tenant-0"}) {
		b.Errorf("one edit wrote %v", written)
	}
	reportAgainst(b, "writes/edit", w.writes()-writes, 2)

	writes = w.writes()
	controllerMiB, enforcerMiB := w.controller.PeakMiB(), 0.0
	w.controller.Stop()
	w.controller.Restart()
	w.awaitQuiet()
	var slowest time.Duration
	for _, e := range w.enforcers {
		enforcerMiB = max(enforcerMiB, e.PeakMiB())
		e.Stop()
		start := time.Now()
		e.Restart()
		slowest = max(slowest, time.Since(start))
		testenv.Must(b, limitAt(e, scaleCall(0, 0), "1"))
	}
	w.awaitQuiet()
	for _, e := range w.enforcers {
		enforcerMiB = max(enforcerMiB, e.PeakMiB())
	}
	reportAgainst(b, "writes/restarts", w.writes()-writes, 0)
	reportAgainst(b, "enforcer-ready-s", slowest.Seconds(), 3)
	reportAgainst(b, "enforcer-MiB", enforcerMiB, 200)
	reportAgainst(b, "controller-MiB", max(controllerMiB, w.controller.PeakMiB()), 400)
}

func reportAgainst(b *testing.B, unit string, value, bar float64) {
	b.Helper()
	// A benchmark that fails prints no metrics, so the figures go to its log.
	if b.Logf("%-18s %7.1f (bar: %g)", unit, value, bar); value > bar {
		b.Errorf("%s is over its bar", unit)
	}
}

// scalePolicy is of the size that people write: two routes, two identities, two limits and an override.
func scalePolicy(tenant, n, capacity int) *v1alpha1.RateLimitPolicy {
	return policy(fmt.Sprint("tenant-", tenant), fmt.Sprint("policy-", n), v1alpha1.RateLimitPolicySpec{
		Routes: []v1alpha1.Route{
			{PathPrefix: fmt.Sprint("/api/", n)},
			{Path: fmt.Sprintf("/users/{id}/%d", n), Methods: []v1alpha1.Method{"POST", "PUT"}},
		},
		Identity: []v1alpha1.Identity{{Attribute: "user"}, {ClientIP: &v1alpha1.ClientIP{}}},
		Limits: []v1alpha1.Limit{
			{Name: "burst", Algorithm: v1alpha1.TokenBucket, Rate: "2/s", Capacity: v1alpha1.Amount(capacity)},
			{Name: "daily", Algorithm: v1alpha1.FixedWindow, Rate: "10000/d", Overrides: []v1alpha1.Override{{
				When: []v1alpha1.Condition{{Attribute: "plan", In: []v1alpha1.Value{"pro"}}}, Rate: "100000/d",
			}}},
		},
	})
}

func scaleCall(tenant, n int) call {
	c := by(fmt.Sprint("tenant-", tenant), "ann")
	c.Path = fmt.Sprint("/api/", n)
	return c
}

func (w *world) populate() {
	var creating errgroup.Group
	creating.SetLimit(4)
	for tenant := range scaleNamespaces {
		creating.Go(func() error {
			err := w.client.Create(w.t.Context(), namespace(fmt.Sprint("tenant-", tenant)))
			for n := 0; n < scalePolicies && err == nil; n++ {
				err = w.client.Create(w.t.Context(), scalePolicy(tenant, n, 10))
			}
			return err
		})
	}
	testenv.Must(w.t, creating.Wait())
}

func (w *world) awaitAllReady() {
	testenv.EventuallyWithin(w.t, 10*time.Minute, func() error {
		// Listing them all is heavy, so it waits for the controller to be idle.
		if err := w.idle(); err != nil {
			time.Sleep(time.Second)
			return err
		}
		var list v1alpha1.RateLimitPolicyList
		testenv.Must(w.t, w.client.List(w.t.Context(), &list))
		for _, p := range list.Items {
			if p.Status.ObservedGeneration != p.Generation || !meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionReady) {
				return fmt.Errorf("%s/%s is not Ready", p.Namespace, p.Name)
			}
		}
		return nil
	})
}

// timeEdits edits one policy after another. It returns, sorted, the times from
// the API server's answer until every enforcer answers with the new limit.
func (w *world) timeEdits() []time.Duration {
	random := rand.New(rand.NewPCG(1, 1))
	latencies := make([]time.Duration, scaleEdits)
	for i := range latencies {
		tenant, n, capacity := random.IntN(scaleNamespaces), random.IntN(scalePolicies), 11+i
		p := scalePolicy(tenant, n, 0)
		w.edit(p, func() { p.Spec.Limits[0].Capacity = v1alpha1.Amount(capacity) })
		start := time.Now()
		w.awaitLimit(scaleCall(tenant, n), fmt.Sprint(capacity))
		latencies[i] = time.Since(start)
	}
	slices.Sort(latencies)
	return latencies
}

// writes is the API server's count of attempts to write a ConfigMap or a policy's status.
func (w *world) writes() (total float64) {
	text := w.kubectl("", "get", "--raw", "/metrics")
	for _, verb := range []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"} {
		verb = fmt.Sprintf("verb=%q", verb)
		total += sum(text, "apiserver_request_total", verb, `resource="configmaps"`) +
			sum(text, "apiserver_request_total", verb, `group="weir.dev"`, `subresource="status"`)
	}
	return total
}
