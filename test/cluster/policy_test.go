package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestApplyRaiseAndDelete(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.create(namespace("forum"))
	apply := func(capacity int) {
		w.kubectl(fmt.Sprintf("---\n"+`{apiVersion: weir.dev/v1alpha1, kind: RateLimitPolicy, metadata: {name: posting, namespace: forum},
			spec: {limits: [{name: burst, algorithm: TokenBucket, capacity: %d, rate: 1/d}]}}`, capacity), "apply", "-f", "-")
		w.kubectl("", "wait", "-n", "forum", "--for=condition=Ready", "wrl/posting", "--timeout=1m")
	}
	flood := func(want int64) {
		t.Helper()
		var allowed atomic.Int64
		var calls errgroup.Group
		for i := range 1000 {
			calls.Go(func() error {
				response, err := call{Namespace: "forum"}.send(w.enforcers[i%2])
				switch {
				case err != nil:
					return err
				case response.StatusCode == http.StatusOK:
					allowed.Add(1)
				case response.StatusCode != http.StatusTooManyRequests:
					return fmt.Errorf("status %d", response.StatusCode)
				}
				return nil
			})
		}
		testenv.Must(t, calls.Wait())
		if allowed.Load() != want {
			t.Fatalf("%d of 1000 were allowed, want %d", allowed.Load(), want)
		}
	}

	apply(50)
	flood(50)
	apply(70)
	flood(20)
	w.kubectl("", "delete", "-n", "forum", "wrl/posting")
	w.awaitLimit(call{Namespace: "forum"}, "")
	flood(1000)
}

func TestOneBadPolicyLeavesTheRest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	onPath := func(path string, count int) v1alpha1.RateLimitPolicySpec {
		spec := allowing(count)
		spec.Routes = []v1alpha1.Route{{Path: path}}
		return spec
	}
	a, b := policy("forum", "a", onPath("/a", 2)), policy("forum", "b", onPath("/b", 9))
	w.create(namespace("forum"), a, b)
	w.awaitReady(a, b)

	w.edit(a, func() { a.Spec = uncompilable() })
	w.edit(b, func() { b.Spec = onPath("/b", 1) })
	if message := w.await(a, v1alpha1.ReasonInvalid); !strings.Contains(message, "spec.routes[0].pathRegex") || !strings.Contains(message, "Generation 1 stays") {
		t.Errorf("the message names no field, or no version in force: %s", message)
	}
	w.awaitEvent("a", "Invalid", "pathRegex")
	w.awaitMetric(w.controller.MetricsAddr, "weir_controller_refused_policies 1")

	// Neither process remembers anything: the last good version is in the ConfigMap.
	w.controller.Stop()
	w.controller.Restart()
	w.edit(b, func() { b.Spec = onPath("/b", 3) })
	w.awaitReady(b)
	w.enforcers[0].Restart()
	w.expect(call{Namespace: "forum", Path: "/a"}, 200, 200, 429)
	w.expect(call{Namespace: "forum", Path: "/b"}, 200, 200, 200, 429)

	w.edit(a, func() { a.Spec = onPath("/a", 3) })
	w.awaitReady(a)
	w.expect(call{Namespace: "forum", Path: "/a"}, 200, 429)
}

func TestCountersOutliveEditsAndRestarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	p, ann := policy("forum", "posting", allowing(3)), by("forum", "ann")
	w.create(namespace("forum"), p)
	w.awaitReady(p)
	w.expect(ann, 200, 200, 200, 429)

	w.delete(p)
	w.awaitLimit(ann, "")
	p = policy("forum", "posting", allowing(3))
	w.create(p)
	w.awaitReady(p)
	w.expect(ann, 429)

	w.edit(p, func() {
		p.Spec.Limits = slices.Insert(p.Spec.Limits, 0, v1alpha1.Limit{Name: "first", Algorithm: v1alpha1.TokenBucket, Rate: "100/s"})
	})
	w.awaitReady(p)
	w.expect(ann, 429)

	w.controller.Stop()
	w.enforcers[0].Stop()
	w.API.Restart()
	w.controller.Restart()
	w.enforcers[0].Restart()
	w.expect(ann, 429)
	w.expect(by("forum", "bob"), 200)
}

func TestRestartsRewriteNothing(t *testing.T) {
	t.Parallel()
	w := newWorldOnFakeClock(t, 1)
	const spec = `{"limits":[{"algorithm":"TokenBucket","name":"all","rate":"5/s"}]}`
	w.create(namespace("forum"))
	w.kubectl(`{"apiVersion": "weir.dev/v1alpha1", "kind": "RateLimitPolicy", "metadata": {"name": "minimal"}, "spec": `+spec+`}`,
		"apply", "-n", "forum", "-f", "-")
	edited, broken, quota := policy("forum", "edited", allowing(1)), policy("forum", "broken", uncompilable()), quotaPolicy(allowing(9))
	w.create(edited, broken, quota)
	minimal := policy("forum", "minimal", v1alpha1.RateLimitPolicySpec{})
	w.awaitReady(minimal, edited, quota)
	w.await(broken, v1alpha1.ReasonInvalid)
	for _, p := range []*v1alpha1.RateLimitPolicy{minimal, edited} {
		w.awaitClusterPolicies(p, "cluster/quota")
	}
	before := w.versions()

	if code := w.controller.Stop(); code != 0 {
		t.Errorf("the controller exited with %d", code)
	}
	if holder := w.kubectl("", "get", "-n", system, "lease/weir-controller", "-o", "jsonpath={.spec.holderIdentity}"); holder != "" {
		t.Errorf("%s still holds the lead", holder)
	}
	w.controller.Restart()
	w.awaitQuiet()
	// The only enforcer goes, and the controller knows.
	w.enforcers[0].Stop()
	w.awaitEnforcers(0)
	w.enforcers[0].Restart()
	w.awaitQuiet()
	if written := w.writtenSince(before); len(written) > 0 {
		t.Errorf("restarts rewrote %v", written)
	}
	if stored := w.kubectl("", "get", "-n", "forum", "wrl/minimal", "-o", "jsonpath={.spec}{.metadata.finalizers}"); stored != spec {
		t.Errorf("the stored spec is %s", stored)
	}

	w.edit(edited, func() { edited.Spec = allowing(2) })
	w.awaitReady(edited)
	if written := w.writtenSince(before); !slices.Equal(written, []string{"forum/edited", system + "/weir-rules-forum"}) {
		t.Errorf("one edit wrote %v", written)
	}
}

func TestAFullNamespaceRefusesOnlyItsExcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	bulky := allowing(1000)
	for i := range 60 {
		bulky.Routes = append(bulky.Routes, v1alpha1.Route{
			RouteName: fmt.Sprint(i, strings.Repeat("r", 200)),
			When:      []v1alpha1.Condition{{Attribute: "a", In: []v1alpha1.Value{v1alpha1.Value(strings.Repeat("v", 500))}}},
		})
	}
	other := policy("shop", "other", allowing(5))
	w.create(namespace("full"), namespace("shop"), other)
	var crowd []client.Object
	for i := range 22 {
		crowd = append(crowd, policy("full", fmt.Sprintf("p%02d", i), bulky))
	}
	w.create(crowd...)
	last := crowd[len(crowd)-1]
	if message := w.await(last, v1alpha1.ReasonTooLarge); !strings.Contains(message, "1 MiB") {
		t.Errorf("the message names no limit: %s", message)
	}
	w.awaitReady(crowd[:15]...)

	w.edit(other, func() { other.Spec = allowing(1) })
	w.awaitReady(other)
	w.expect(by("shop", "ann"), 200, 429)

	// A quota that arrives last, and needs a tenant's room, still gets it.
	bulky.Routes = append(bulky.Routes, v1alpha1.Route{PathPrefix: "/"})
	bulky.Limits = allowing(2).Limits
	quota := quotaPolicy(bulky)
	w.create(quota)
	w.awaitReady(quota)
	w.expect(call{Namespace: "full", Path: "/"}, 200, 200, 429)

	// Room that is freed goes to whoever waits.
	for _, p := range crowd[:8] {
		w.delete(p)
	}
	w.awaitReady(last)
}

func TestFluxReadsTheStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	own, cluster := policy("default", "posting", allowing(1)), quotaPolicy(allowing(1))
	expect := func(want kstatus.Status, reason v1alpha1.ConditionReason) {
		t.Helper()
		for kind, p := range map[string]client.Object{v1alpha1.RateLimitPolicyKind: own, v1alpha1.ClusterRateLimitPolicyKind: cluster} {
			w.await(p, reason)
			var object unstructured.Unstructured
			object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
			testenv.Must(t, w.client.Get(t.Context(), client.ObjectKeyFromObject(p), &object))
			if got, err := kstatus.Compute(&object); err != nil || got.Status != want {
				t.Fatalf("%s, %q: kstatus says %+v (%v), want %s", kind, reason, got, err, want)
			}
		}
	}
	editBoth := func(spec v1alpha1.RateLimitPolicySpec) {
		w.edit(own, func() { own.Spec = spec })
		w.edit(cluster, func() { cluster.Spec.RateLimitPolicySpec = spec })
	}

	w.controller.Stop()
	w.create(own, cluster)
	expect(kstatus.InProgressStatus, "")
	w.controller.Restart()
	expect(kstatus.InProgressStatus, v1alpha1.ReasonNoEnforcer)
	w.StartEnforcer()
	expect(kstatus.CurrentStatus, v1alpha1.ReasonEnforced)

	w.controller.Stop()
	editBoth(uncompilable())
	expect(kstatus.InProgressStatus, "")
	if _, err := w.API.Kubectl(t, "", "wait", "--for=condition=Ready", "wrl/posting", "--timeout=0"); err == nil {
		t.Error("kubectl wait took the last generation's Ready for this one's")
	}
	w.controller.Restart()
	expect(kstatus.FailedStatus, v1alpha1.ReasonInvalid)
	editBoth(allowing(2))
	expect(kstatus.CurrentStatus, v1alpha1.ReasonEnforced)
}

func TestBootstrapSecretIsCreatedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	read := func() *corev1.Secret {
		secret := &corev1.Secret{Namespace: system, Name: "keys"}
		testenv.Must(t, w.client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
		return secret
	}
	// This one is a standby: Redis and the enforcers must not wait for an election.
	standby := w.StartController("--bootstrap-secret", "keys")
	first := read()
	password, key := string(first.Data["redis-password"]), string(first.Data["identity-key"])
	if len(password) < 32 || len(key) < 32 || password == key {
		t.Fatalf("the keys are %q and %q", password, key)
	}
	standby.Restart()
	if read().ResourceVersion != first.ResourceVersion {
		t.Error("a restart rewrote the Secret")
	}
	if logs := standby.Logs(); strings.Contains(logs, password) || strings.Contains(logs, key) {
		t.Error("a key is in the log")
	}

	for _, right := range []string{
		"get secrets -n " + system, "create configmaps -n default", "list configmaps -n default", "create secrets -n default",
		"delete leases -n kube-system", "update ratelimitpolicies -n default",
	} {
		answer, _ := w.API.Kubectl(t, "", strings.Fields("auth can-i --as "+controllerUser+" "+right)...)
		if !strings.HasPrefix(answer, "no") {
			t.Errorf("can the controller %s? %q", right, answer)
		}
	}
}
