package controllers

import (
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

const system = handoff.DefaultSystemNamespace

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func lease(namespace, name string, report handoff.Report) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		Namespace: namespace, Name: name, Annotations: map[string]string{handoff.ReportAnnotation: report.Annotation()},
		Spec: coordinationv1.LeaseSpec{LeaseDurationSeconds: ptr.To[int32](20)},
	}
}

func applied(name string, version handoff.Version) *coordinationv1.Lease {
	return lease(system, name, handoff.Report{Applied: version})
}

// published is a set that has held generation 2 of policy "p" since version 100, at second 60.
func published(selected bool) publication {
	assembly := ruleset.Assembly{Outcomes: []ruleset.Outcome{{UID: "p", Generation: 2, Selected: selected}}}
	return newPublication(draft{Assembly: assembly}, 100, publication{}, at(60))
}

func generation(n int64, wasReady bool) policyGeneration {
	return policyGeneration{Object: &metav1.ObjectMeta{UID: "p", Generation: n}, wasReady: wasReady}
}

func TestJudge(t *testing.T) {
	type leases = []*coordinationv1.Lease
	refusing := func(lastGood handoff.Version) *coordinationv1.Lease {
		return lease(system, "a", handoff.Report{Applied: 200, Refused: map[string]handoff.Version{"forum": lastGood}})
	}
	keyed := func(namespace, name, fingerprint string) *coordinationv1.Lease {
		return lease(namespace, name, handoff.Report{Fingerprint: fingerprint, Applied: 100})
	}
	a, other := keyed(system, "a", "aaaa"), keyed(system, "b", "bbbb")
	garbled := applied("b", 100)
	garbled.Annotations[handoff.ReportAnnotation] = `{"applied": 100, "refused": 1}`
	for name, c := range map[string]struct {
		confirmed, inherited leases
		wasReady             bool
		want                 v1alpha1.ConditionReason
		notBefore            time.Time
	}{
		"all have it":                 {confirmed: leases{applied("a", 100), applied("b", 1000)}, want: v1alpha1.ReasonEnforced},
		"one is behind":               {confirmed: leases{applied("a", 100), applied("b", 99)}, want: v1alpha1.ReasonPropagating, notBefore: at(62)},
		"one comes back behind":       {confirmed: leases{applied("a", 99)}, wasReady: true, want: v1alpha1.ReasonPropagating, notBefore: at(62)},
		"one refused it":              {confirmed: leases{refusing(99)}, want: v1alpha1.ReasonRefusedByEnforcer, notBefore: at(62)},
		"one refused a later set":     {confirmed: leases{refusing(100)}, want: v1alpha1.ReasonEnforced},
		"one cannot be understood":    {confirmed: leases{applied("a", 100), garbled}, want: v1alpha1.ReasonPropagating, notBefore: at(62)},
		"none":                        {want: v1alpha1.ReasonNoEnforcer, notBefore: at(62)},
		"none, maybe restarting":      {wasReady: true, want: v1alpha1.ReasonNoEnforcer, notBefore: at(30)},
		"the only one may be dead":    {inherited: leases{applied("a", 100)}, want: reasonUnknown},
		"the one behind may be dead":  {confirmed: leases{applied("a", 100)}, inherited: leases{applied("b", 99)}, want: reasonUnknown},
		"dead or alive, it has it":    {confirmed: leases{applied("a", 100)}, inherited: leases{applied("b", 100)}, want: v1alpha1.ReasonEnforced},
		"their keys agree":            {confirmed: leases{a, keyed(system, "b", "aaaa")}, want: v1alpha1.ReasonEnforced},
		"their keys differ":           {confirmed: leases{a, other}, wasReady: true, want: v1alpha1.ReasonKeyMismatch, notBefore: at(62)},
		"one reports no key":          {confirmed: leases{a, applied("b", 100)}, want: v1alpha1.ReasonEnforced},
		"the odd key may be dead":     {confirmed: leases{a}, inherited: leases{other}, want: reasonUnknown},
		"a sidecar has its own key":   {confirmed: leases{a, keyed("forum", "b", "bbbb")}, want: v1alpha1.ReasonEnforced},
		"its sidecars' keys differ":   {confirmed: leases{a, keyed("forum", "b", "bbbb"), keyed("forum", "c", "cccc")}, want: v1alpha1.ReasonKeyMismatch, notBefore: at(62)},
		"a neighbour's keys differ":   {confirmed: leases{a, keyed("shop", "b", "bbbb"), keyed("shop", "c", "cccc")}, want: v1alpha1.ReasonEnforced},
		"its sidecar":                 {confirmed: leases{lease("forum", "a", handoff.Report{Namespace: "forum", Applied: 100})}, want: v1alpha1.ReasonEnforced},
		"another namespace's":         {confirmed: leases{applied("a", 100), lease(system, "b", handoff.Report{Namespace: "shop"})}, want: v1alpha1.ReasonEnforced},
		"a neighbour cannot block it": {confirmed: leases{applied("a", 100), lease("shop", "b", handoff.Report{}), lease("shop", "c", handoff.Report{Namespace: "forum"})}, want: v1alpha1.ReasonEnforced},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(system, epoch)
			for _, l := range c.confirmed {
				f.observe(l, true, epoch)
			}
			for _, l := range c.inherited {
				f.observe(l, false, epoch)
			}
			s := namespaceState{published(true), f.coverage("forum")}
			if got := s.judge(generation(2, c.wasReady)); got.reason != c.want || !got.notBefore.Equal(c.notBefore) {
				t.Errorf("got %+v, want %q from %v", got, c.want, c.notBefore)
			}
			if got := s.judge(generation(3, false)); got.reason != reasonUnknown {
				t.Errorf("an unpublished generation is %+v", got)
			}
		})
	}
}

func TestJudgeCluster(t *testing.T) {
	stateWith := func(p publication, versions ...handoff.Version) namespaceState {
		f := newFleet(system, epoch)
		for _, version := range versions {
			f.observe(applied("a", version), true, epoch)
		}
		return namespaceState{p, f.coverage("forum")}
	}
	enforced, behind, unserved := stateWith(published(true), 100), stateWith(published(true), 99), stateWith(published(true))
	unselected, notYetLifted := stateWith(published(false), 100), stateWith(published(false), 99)
	for name, c := range map[string]struct {
		states   []namespaceState
		wasReady bool
		want     v1alpha1.ConditionReason
	}{
		"behind anywhere":               {states: []namespaceState{enforced, behind, unserved}, want: v1alpha1.ReasonPropagating},
		"served only in places":         {states: []namespaceState{unserved, enforced}, want: v1alpha1.ReasonEnforced},
		"served only where unselected":  {states: []namespaceState{unserved, unselected}, want: v1alpha1.ReasonNoEnforcer},
		"selects nothing":               {states: []namespaceState{unselected}, want: v1alpha1.ReasonNoNamespace},
		"a namespace is yet to be seen": {states: []namespaceState{enforced, stateWith(publication{}, 100)}, want: reasonUnknown},
		"a namespace cannot be written": {states: []namespaceState{enforced, stateWith(publication{failure: "no"}, 100)}, want: v1alpha1.ReasonPublishFailed},
		"not yet lifted":                {states: []namespaceState{enforced, notYetLifted}, want: v1alpha1.ReasonPropagating},
		"a later, unselected namespace": {states: []namespaceState{enforced, notYetLifted}, wasReady: true, want: v1alpha1.ReasonEnforced},
	} {
		if got := judgeCluster(generation(2, c.wasReady), c.states); got.reason != c.want {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAPolicysOwnChangeRaisesItsVersion(t *testing.T) {
	first := published(true)
	for _, c := range []struct {
		outcome ruleset.Outcome
		want    handoff.Version
	}{
		{ruleset.Outcome{UID: "p", Generation: 2, Selected: true}, 100},
		{ruleset.Outcome{UID: "p", Generation: 3, Selected: true}, 200},
		{ruleset.Outcome{UID: "p", Generation: 2}, 200},
	} {
		next := newPublication(draft{Outcomes: []ruleset.Outcome{c.outcome}}, 200, first, at(70))
		if got := next.records["p"].version; got != c.want {
			t.Errorf("%+v needs version %d, want %d", c.outcome, got, c.want)
		}
	}
}

func TestFleetTimeline(t *testing.T) {
	f := newFleet(system, epoch)
	expect := func(step string, got, want *fleetChange) {
		t.Helper()
		if !ptr.Equal(got, want) {
			t.Fatalf("%s: got %+v, want %+v", step, got, want)
		}
	}
	expect("found at start", f.observe(applied("a", 5), false, at(0)), &fleetChange{})
	expect("first renewal", f.observe(applied("a", 5), true, at(5)), &fleetChange{})
	expect("mere renewal", f.observe(applied("a", 5), true, at(10)), nil)
	expect("progress", f.observe(applied("a", 9), true, at(15)), &fleetChange{after: 5})
	if overdue := f.overdue(at(35)); len(overdue) != 0 {
		t.Fatal("overdue within its duration")
	}

	late := f.overdue(at(36))[0]
	f.observe(applied("a", 9), true, at(37))
	expect("renewed while being checked", f.expire(late), nil)
	f.extend(f.overdue(at(58))[0], at(58))
	if overdue := f.overdue(at(78)); len(overdue) != 0 {
		t.Fatal("overdue within its extension")
	}
	expect("dead", f.expire(f.overdue(at(79))[0]), &fleetChange{})
	expect("its Lease is deleted", f.remove(types.NamespacedName{Namespace: system, Name: "a"}, at(80)), nil)
	if c := f.coverage("forum"); c.slowest != nil || !c.lastDeparture.Equal(at(58)) {
		t.Errorf("afterwards: %+v", c)
	}
}

func TestAnyRefusalFitsAnEvent(t *testing.T) {
	errs := field.ErrorList{field.Invalid(field.NewPath("spec"), strings.Repeat("é", 5000), "no")}
	p := newPublication(draft{Outcomes: []ruleset.Outcome{{
		UID: "p", Generation: 2, Cluster: true, Selected: true, Refusal: &ruleset.Refusal{Reason: v1alpha1.ReasonTooLarge, Errors: errs},
	}}}, 1, publication{}, epoch)
	message := judgeCluster(generation(2, false), []namespaceState{{p, coverage{namespace: strings.Repeat("n", 63)}}}).message
	if len(message) > 1024 || message != strings.ToValidUTF8(message, "") {
		t.Errorf("%d bytes: %q", len(message), message)
	}
}
