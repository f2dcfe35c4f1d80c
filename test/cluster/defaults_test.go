package cluster_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

func (w *world) awaitClusterPolicies(p *v1alpha1.RateLimitPolicy, want ...string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		ready := w.readiness(p)
		var got []string
		for _, listed := range p.Status.ClusterPolicies {
			got = append(got, listed.Name)
		}
		if ready.Reason != string(v1alpha1.ReasonEnforced) || !slices.Equal(got, want) {
			return fmt.Errorf("%s is %q beside %v, want it enforced beside %v", p.Name, ready.Reason, got, want)
		}
		return nil
	})
}

func TestStatusShowsTheClusterPoliciesBesideATenants(t *testing.T) {
	t.Parallel()
	w := newWorldOnFakeClock(t, 1)
	replacing := func(name string, others ...v1alpha1.PolicyName) *v1alpha1.RateLimitPolicy {
		p := policy("default", name, allowing(50))
		p.Spec.Replaces = others
		return p
	}
	ceiling, standard := quotaPolicy(allowing(100)), quotaPolicy(allowing(5))
	standard.Name, standard.Spec.Replaceable = "standard", true
	plain, raised := replacing("plain"), replacing("raised", "cluster/standard")
	w.create(ceiling, standard, plain, raised)
	w.awaitClusterPolicies(plain, "cluster/quota", "cluster/standard")
	w.awaitClusterPolicies(raised, "cluster/quota")

	before := w.versions()
	w.edit(ceiling, func() { ceiling.Spec.RateLimitPolicySpec = allowing(200) })
	w.awaitReady(ceiling)
	testenv.Eventually(t, w.idle)
	if written := w.writtenSince(before); slices.Contains(written, "default/plain") || slices.Contains(written, "default/raised") {
		t.Errorf("an edit of a cluster policy's rate wrote %v", written)
	}

	changes, err := w.client.Watch(t.Context(), &v1alpha1.RateLimitPolicyList{}, &client.ListOptions{
		Namespace: "default", FieldSelector: fields.OneTermEqualSelector("metadata.name", plain.Name), Raw: &metav1.ListOptions{ResourceVersion: plain.ResourceVersion},
	})
	testenv.Must(t, err)
	defer changes.Stop()
	w.delete(standard)
	w.awaitClusterPolicies(plain, "cluster/quota")

	greedy, first, second := replacing("greedy", "cluster/quota"), replacing("first", "second"), replacing("second", "first")
	w.create(greedy, first)
	w.awaitCause(greedy, v1alpha1.ReasonInvalid, "replaceable")
	w.awaitReady(first)
	w.create(second)
	w.awaitCause(second, v1alpha1.ReasonInvalid, "cycle")
	w.awaitReady(first, raised, plain)

	if event := <-changes.ResultChan(); event.Object.(client.Object).GetResourceVersion() != plain.ResourceVersion {
		t.Errorf("deleting a cluster policy wrote a tenant's status more than once, first as %+v", event.Object)
	}
}
