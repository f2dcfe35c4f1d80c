package cluster_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/testenv"
)

// report is empty if the enforcer has no Lease.
func (w *world) report(enforcer string) string {
	w.t.Helper()
	var lease coordinationv1.Lease
	testenv.Must(w.t, client.IgnoreNotFound(w.client.Get(w.t.Context(), client.ObjectKey{Namespace: system, Name: enforcer}, &lease)))
	return lease.Annotations[handoff.ReportAnnotation]
}

func (w *world) awaitReport(enforcer, pattern string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if report := w.report(enforcer); !regexp.MustCompile(pattern).MatchString(report) {
			return fmt.Errorf("%s reports %q, want %s", enforcer, report, pattern)
		}
		return nil
	})
}

func TestStatusNamesEnforcersThatCannotShareCounters(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	p := policy("default", "p", allowing(5))
	w.create(p)
	for _, flag := range []string{"--identity-key-file=" + testenv.WriteFile(t, "key", "another"), "--redis-prefix=another"} {
		w.awaitReady(p)
		odd := w.StartEnforcer("--lease-identity", "odd", flag)
		if message := w.await(p, v1alpha1.ReasonKeyMismatch); !strings.Contains(message, "enforcer-0 and "+system+"/odd") {
			t.Errorf("the message does not name the enforcers: %s", message)
		}
		// The alert WeirKeyMismatch counts the distinct fingerprints.
		if first, twin, other := w.fingerprint(w.enforcers[0]), w.fingerprint(w.enforcers[1]), w.fingerprint(odd); first != twin || first == other {
			t.Errorf("the fingerprints are %s, %s and %s, want only the last to differ", first, twin, other)
		}
		odd.Stop()
	}
	w.awaitReady(p)
}

func (w *world) fingerprint(e *testenv.Enforcer) string {
	w.t.Helper()
	match := regexp.MustCompile(`\nweir_keyspace_info\{fingerprint="(.+)"\} 1\n`).FindStringSubmatch(metrics(w.t, e.MetricsAddr))
	if match == nil {
		w.t.Fatal("the enforcer has no weir_keyspace_info")
	}
	return match[1]
}

func TestStatusWaitsForAFrozenOrKilledEnforcer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	victim := w.enforcers[2]
	load := w.startLoad(w.enforcers[:2]...)
	p, quota := policy(loaded, "edited", allowing(100)), quotaPolicy(allowing(1000))
	w.create(p, quota)
	w.awaitReady(p, quota)
	// A new cluster policy goes into its neighbours' status once. An edit must not.
	w.awaitClusterPolicies(load.policy, "cluster/quota")
	neighbour := load.policy.ResourceVersion

	victim.Freeze()
	w.edit(p, func() { p.Spec = allowing(101) })
	w.edit(quota, func() { quota.Spec.RateLimitPolicySpec = allowing(1001) })
	for _, object := range []client.Object{p, quota} {
		if message := w.await(object, v1alpha1.ReasonPropagating); !strings.Contains(message, "enforcer-2") {
			t.Errorf("the message does not name the enforcer: %s", message)
		}
	}
	victim.Thaw()
	w.awaitReady(p, quota)

	victim.Kill()
	w.edit(p, func() { p.Spec = allowing(102) })
	w.await(p, v1alpha1.ReasonPropagating)
	w.awaitReady(p)
	w.awaitReport("enforcer-2", "^$")

	if w.awaitReady(load.policy); load.policy.ResourceVersion != neighbour {
		t.Error("the status of a policy that nobody edited was rewritten")
	}
	victim.Restart()
	testenv.Must(t, spend("afterwards", w.enforcers))
}

func TestReadyEndsSomeTimeAfterTheLastEnforcer(t *testing.T) {
	t.Parallel()
	w := newWorldOnFakeClock(t, 1)
	old, fresh := policy("default", "old", allowing(1)), policy("default", "fresh", allowing(1))
	w.create(old)
	w.awaitReady(old)

	w.enforcers[0].Stop()
	if report := w.report("enforcer-0"); report != "" {
		t.Errorf("the enforcer left its Lease: %s", report)
	}
	w.awaitEnforcers(0)
	w.create(fresh)
	testenv.Eventually(t, func() error {
		if w.readiness(fresh).Reason == "" {
			w.advance(100 * time.Millisecond)
			return errors.New("no status yet")
		}
		return nil
	})
	w.await(fresh, v1alpha1.ReasonNoEnforcer)
	w.awaitReady(old)
	w.advance(30 * time.Second)
	w.await(old, v1alpha1.ReasonNoEnforcer)
	w.enforcers[0].Restart()
	w.awaitReady(old, fresh)
}

// fakeLeaseDuration is shorter than a real enforcer's, so that a fake Lease can expire while the real ones stay.
const fakeLeaseDuration = 12 * time.Second

// fakeEnforcer is a Lease that the test writes, by a clock that is off by skew.
func fakeEnforcer(namespace, name string, report handoff.Report, skew time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		Namespace: namespace, Name: name,
		Labels:      map[string]string{handoff.EnforcerLabel: "true"},
		Annotations: map[string]string{handoff.ReportAnnotation: report.Annotation()},
		Spec:        coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(fakeLeaseDuration.Seconds())), RenewTime: &metav1.MicroTime{Time: time.Now().Add(skew)}},
	}
}

func TestLeasesAreJudgedByTheControllersClock(t *testing.T) {
	t.Parallel()
	w := newWorldOnFakeClock(t, 1)
	slow := fakeEnforcer(system, "slow-clock", handoff.Report{Applied: 1, Refused: map[string]handoff.Version{"default": 0}}, -time.Hour)
	p := policy("default", "posting", allowing(1))
	w.create(slow, fakeEnforcer(system, "fast-clock", handoff.Report{Applied: 1}, time.Hour), p)

	w.awaitEnforcers(3)
	w.awaitLimit(call{}, "1")
	testenv.Eventually(t, w.idle)

	// The one that renews outlives the one that does not, whatever times they write.
	w.advance(fakeLeaseDuration * 2 / 3)
	w.edit(slow, func() { slow.Spec.RenewTime = &metav1.MicroTime{Time: time.Now().Add(-time.Hour)} })
	w.advance(fakeLeaseDuration * 2 / 3)
	w.awaitReport("fast-clock", "^$")
	if message := w.await(p, v1alpha1.ReasonRefusedByEnforcer); !strings.Contains(message, "slow-clock") {
		t.Errorf("the message does not name the enforcer: %s", message)
	}
	w.delete(slow)
	w.awaitReady(p)
}

func TestSidecarCountsOnlyForItsOwnNamespace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	own, other, quota := policy("forum", "p", allowing(2)), policy("shop", "p", allowing(2)), quotaPolicy(allowing(9))
	w.create(namespace("forum"), namespace("shop"), own, other, quota)
	for _, command := range []string{
		"role forum -n " + system + " --verb=list,watch --resource=configmaps --resource-name=weir-rules-forum",
		"rolebinding forum -n " + system + " --role=forum --user=sidecar",
		"role leases -n forum --verb=create,patch,delete --resource=leases",
		"rolebinding leases -n forum --role=leases --user=sidecar",
	} {
		w.kubectl("", strings.Fields("create "+command)...)
	}
	// A tenant claims to enforce everything, and then its neighbour.
	w.create(fakeEnforcer("forum", "all", handoff.Report{Applied: 1 << 60}, 0),
		fakeEnforcer("forum", "neighbour", handoff.Report{Namespace: "shop", Applied: 1 << 60}, 0))
	w.awaitEnforcers(1)
	w.edit(other, func() { other.Spec = allowing(3) })
	testenv.Eventually(t, func() error {
		switch ready := w.readiness(other); {
		case ready.Status == metav1.ConditionTrue:
			t.Fatal("a tenant made its neighbour's policy Ready")
		case ready.Reason == "":
			return fmt.Errorf("no status yet")
		}
		return nil
	})

	w.enforcers = append(w.enforcers, w.StartEnforcer(
		"--kubeconfig", w.API.As(t, "sidecar").Kubeconfig, "--namespace", "forum", "--lease-namespace", "forum"))
	// Its watch sees nothing of the writes to other ConfigMaps, and is not behind for that.
	w.edit(own, func() { own.Spec = allowing(1) })
	w.edit(other, func() { other.Spec = allowing(4) })
	w.awaitReady(own, quota)
	w.expect(by("", "ann"), 200, 429)
	w.await(other, v1alpha1.ReasonNoEnforcer)
}
