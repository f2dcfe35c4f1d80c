package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	scaleRoutes = 5000
	// routeEdits is also how many routes have a policy, since each edit is seen by one.
	routeEdits = 200
)

// BenchmarkScaleOfRoutes is part of `make bench-scale`. Each case runs once, and fails if it misses a bar.
func BenchmarkScaleOfRoutes(b *testing.B) {
	// One namespace is the hard case: each edit rewrites the rule set that holds every route.
	for _, namespaces := range []int{100, 1} {
		b.Run(fmt.Sprint("namespaces=", namespaces), func(b *testing.B) { benchmarkRouteEdits(b, namespaces) })
	}
}

func benchmarkRouteEdits(b *testing.B, namespaces int) {
	w := newEmptyWorld(b)
	w.advance = time.Sleep
	place := func(n int) (namespace, name string) {
		return fmt.Sprint("tenant-", n%namespaces), fmt.Sprint("route-", n)
	}
	w.populateRoutes(namespaces, place)
	w.controller = w.StartController()
	w.startEnforcers(2)
	w.awaitAllReady()
	b.Logf("%d routes are published", scaleRoutes)

	before, writes := w.versions(), w.writes()
	latencies := make([]time.Duration, routeEdits)
	for i, n := range rand.New(rand.NewPCG(1, 1)).Perm(routeEdits) {
		route := httpRoute(place(n))
		w.edit(route, func() { route.Spec.Rules[0].Matches[0].Path.Value = new("/pay") })
		start := time.Now()
		for _, e := range w.enforcers {
			// Eventually's pauses double, which would add to the figure.
			for limitAt(e, throughEdge(route.Namespace, route.Name, "/pay"), "9") != nil {
				if time.Sleep(2 * time.Millisecond); time.Since(start) > testenv.Patience {
					b.Fatalf("the edit of %s was not enforced", route.Name)
				}
			}
		}
		latencies[i] = time.Since(start)
	}
	w.awaitQuiet()

	slices.Sort(latencies)
	b.Logf("%-18s %7.1f", "edit-p50-ms", latencies[len(latencies)/2].Seconds()*1000)
	reportAgainst(b, "edit-p99-ms", latencies[len(latencies)*99/100].Seconds()*1000, 250)
	reportAgainst(b, "writes/edit", (w.writes()-writes)/routeEdits, 1)
	reportAgainst(b, "objects-rewritten", float64(len(w.writtenSince(before))), float64(namespaces))
	reportAgainst(b, "enforcer-MiB", max(w.enforcers[0].PeakMiB(), w.enforcers[1].PeakMiB()), 200)
	reportAgainst(b, "controller-MiB", w.controller.PeakMiB(), 400)
}

func (w *world) populateRoutes(namespaces int, place func(n int) (namespace, name string)) {
	w.API.InstallGatewayAPI(w.t, "gateways", "httproutes")
	gateway := edgeGateway()
	gateway.Labels = connected
	w.create(namespace(gateway.Namespace), gateway)
	for n := range namespaces {
		name, _ := place(n)
		w.create(namespace(name))
	}
	var creating errgroup.Group
	creating.SetLimit(4)
	for n := range scaleRoutes {
		creating.Go(func() error {
			namespace, name := place(n)
			err := w.client.Create(w.t.Context(), httpRoute(namespace, name))
			if err == nil && n < routeEdits {
				err = w.client.Create(w.t.Context(), targeting(namespace, name, 9, v1alpha1.KindHTTPRoute, name, "checkout"))
			}
			return err
		})
	}
	testenv.Must(w.t, creating.Wait())
}
