package cluster_test

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestNoPolicyStaysReadyOnceWeirIsGone(t *testing.T) {
	t.Parallel()
	w := newWorldOnFakeClock(t, 1)
	p, quota := policy("default", "p", allowing(1)), quotaPolicy(allowing(9))
	w.create(p, quota)
	w.awaitReady(p, quota)
	w.awaitClusterPolicies(p, "cluster/quota")
	expect := func(reason v1alpha1.ConditionReason) {
		t.Helper()
		if own, cluster := w.readiness(p), w.readiness(quota); own.Reason != string(reason) || cluster.Reason != string(reason) || own.Status != "False" {
			t.Fatalf("Ready is %+v and %+v, want False for %s", own, cluster, reason)
		}
	}

	// In a rolling restart, the controller stops while one enforcer drains and another stays.
	draining := w.StartEnforcer("--lease-identity", "draining", "--drain-delay", "1h")
	draining.Signal(syscall.SIGTERM)
	w.awaitReport("draining", `"stopping":true`)
	before := w.versions()
	w.controller.Stop()
	if written := w.writtenSince(before); len(written) > 0 {
		t.Errorf("a rolling restart rewrote %v", written)
	}

	// When all are stopped at once, the controller exits before the last enforcer does.
	w.controller.Restart()
	w.edit(p, func() { p.Spec = allowing(2) })
	w.awaitReady(p)
	w.enforcers[0].Stop()
	w.awaitEnforcers(1)
	w.controller.Stop()
	expect(v1alpha1.ReasonNoEnforcer)
	draining.Kill()

	if out, err := exec.Command(testenv.Weir(t), "controller", "--mark-uninstalled", "--kubeconfig", w.API.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	expect(v1alpha1.ReasonUninstalled)

	w.controller.Restart()
	w.enforcers[0].Restart()
	w.awaitReady(p, quota)
}
