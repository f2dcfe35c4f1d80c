// Package cluster_test tests the control plane whole: a real API server, Redis and the weir command.
package cluster_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/clusterenv"
)

const (
	system         = handoff.DefaultSystemNamespace
	controllerUser = "system:serviceaccount:" + system + ":weir-controller"
)

// world is one test's own cluster, seen as its administrator.
type world struct {
	*clusterenv.Cluster
	t          testing.TB
	client     client.WithWatch
	controller *clusterenv.Controller
	enforcers  []*testenv.Enforcer
	// advance lets time pass on the controller's clock.
	advance func(time.Duration)
}

func newWorld(t testing.TB, enforcers int) *world {
	t.Helper()
	w := newEmptyWorld(t)
	w.controller, w.advance = w.StartController(), time.Sleep
	w.startEnforcers(enforcers)
	return w
}

// newEmptyWorld has no controller or enforcer yet.
func newEmptyWorld(t testing.TB) *world {
	t.Helper()
	w := &world{Cluster: clusterenv.Start(t), t: t}
	scheme := runtime.NewScheme()
	testenv.Must(t, clientscheme.AddToScheme(scheme))
	testenv.Must(t, v1alpha1.AddToScheme(scheme))
	testenv.Must(t, gatewayv1.Install(scheme))
	var err error
	w.client, err = client.NewWithWatch(w.API.Config, client.Options{Scheme: scheme})
	testenv.Must(t, err)
	return w
}

func (w *world) startEnforcers(count int) {
	w.t.Helper()
	for i := range count {
		w.enforcers = append(w.enforcers, w.StartEnforcer("--lease-identity", fmt.Sprint("enforcer-", i)))
	}
}

func (w *world) kubectl(stdin string, args ...string) string {
	w.t.Helper()
	out, err := w.API.Kubectl(w.t, stdin, args...)
	testenv.Must(w.t, err)
	return out
}

func (w *world) create(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		testenv.Must(w.t, w.client.Create(w.t.Context(), object))
	}
}

func (w *world) delete(object client.Object) {
	w.t.Helper()
	testenv.Must(w.t, w.client.Delete(w.t.Context(), object))
}

// edit patches object with what change does to its newest version.
func (w *world) edit(object client.Object, change func()) {
	w.t.Helper()
	testenv.Must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(object), object))
	before := object.DeepCopyObject().(client.Object)
	change()
	testenv.Must(w.t, w.client.Patch(w.t.Context(), object, client.MergeFrom(before)))
}

// deleteNamespace does the work of the namespace controller, which is not running.
func (w *world) deleteNamespace(name string) {
	w.t.Helper()
	ns := namespace(name)
	w.delete(ns)
	testenv.Must(w.t, w.client.DeleteAllOf(w.t.Context(), &v1alpha1.RateLimitPolicy{}, client.InNamespace(name)))
	testenv.Must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(ns), ns))
	ns.Spec.Finalizers = nil
	testenv.Must(w.t, w.client.SubResource("finalize").Update(w.t.Context(), ns))
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{Name: name}
}

// allowing is a spec that lets each user make count requests in the life of a test.
func allowing(count int) v1alpha1.RateLimitPolicySpec {
	return v1alpha1.RateLimitPolicySpec{
		Identity: []v1alpha1.Identity{{Attribute: "user"}},
		Limits: []v1alpha1.Limit{{
			Name: "hourly", Algorithm: v1alpha1.FixedWindow, Start: v1alpha1.StartFirstRequest, Rate: v1alpha1.Rate(fmt.Sprint(count, "/h")),
		}},
	}
}

// uncompilable passes the schema.
func uncompilable() v1alpha1.RateLimitPolicySpec {
	spec := allowing(1000)
	spec.Routes = []v1alpha1.Route{{PathRegex: "/posts/("}}
	return spec
}

func policy(namespace, name string, spec v1alpha1.RateLimitPolicySpec) *v1alpha1.RateLimitPolicy {
	return &v1alpha1.RateLimitPolicy{Namespace: namespace, Name: name, Spec: spec}
}

func quotaPolicy(spec v1alpha1.RateLimitPolicySpec) *v1alpha1.ClusterRateLimitPolicy {
	return &v1alpha1.ClusterRateLimitPolicy{
		Name: "quota", Spec: v1alpha1.ClusterRateLimitPolicySpec{RateLimitPolicySpec: spec},
	}
}

// readiness reads a policy again, and returns its Ready condition, which is empty unless it is about this generation.
func (w *world) readiness(object client.Object) metav1.Condition {
	w.t.Helper()
	testenv.Must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(object), object))
	var status v1alpha1.PolicyStatus
	switch p := object.(type) {
	case *v1alpha1.RateLimitPolicy:
		status = p.Status
	case *v1alpha1.ClusterRateLimitPolicy:
		status = p.Status
	}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && status.ObservedGeneration == object.GetGeneration() {
		return *ready
	}
	return metav1.Condition{}
}

// await returns a policy's message once it has this reason.
func (w *world) await(object client.Object, reason v1alpha1.ConditionReason) (message string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		ready := w.readiness(object)
		if message = ready.Message; ready.Reason != string(reason) {
			return fmt.Errorf("%s is %q, not %s: %s", object.GetName(), ready.Reason, reason, message)
		}
		return nil
	})
	return message
}

func (w *world) awaitReady(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.await(object, v1alpha1.ReasonEnforced)
	}
}

// awaitEvent waits for an Event on the object of this name.
func (w *world) awaitEvent(name, reason, text string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		var events corev1.EventList
		testenv.Must(w.t, w.client.List(w.t.Context(), &events, client.MatchingFields{"involvedObject.name": name, "reason": reason}))
		for _, event := range events.Items {
			if strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("%s has no %s Event about %q among %v", name, reason, text, events.Items)
	})
}

func configMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Namespace: system, Name: handoff.ConfigMapName(namespace)}
}

// awaitSet returns a namespace's rule set once it is readable, and past a revision.
func (w *world) awaitSet(namespace string, after int64) (set *ruleset.Set) {
	w.t.Helper()
	testenv.Eventually(w.t, func() (err error) {
		object := configMap(namespace)
		if err := w.client.Get(w.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		if set, err = handoff.ReadSet(object); err == nil && set.Revision <= after {
			return fmt.Errorf("the revision is %d, want more than %d", set.Revision, after)
		}
		return err
	})
	return set
}

// versions has the resourceVersion of every rule set and every policy.
func (w *world) versions() map[string]string {
	w.t.Helper()
	versions := map[string]string{}
	for _, kind := range []metav1.TypeMeta{
		{APIVersion: "v1", Kind: "ConfigMap"},
		{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.RateLimitPolicyKind},
		{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ClusterRateLimitPolicyKind},
	} {
		list := metav1.PartialObjectMetadataList{TypeMeta: kind}
		testenv.Must(w.t, w.client.List(w.t.Context(), &list))
		for _, item := range list.Items {
			versions[item.Namespace+"/"+item.Name] = item.ResourceVersion
		}
	}
	return versions
}

// writtenSince names the rule sets and policies whose version is not the one given.
func (w *world) writtenSince(before map[string]string) []string {
	w.t.Helper()
	now := w.versions()
	maps.DeleteFunc(now, func(name, version string) bool { return before[name] == version })
	return slices.Sorted(maps.Keys(now))
}

// call is a request to /v1/check.
type call struct {
	Namespace  string            `json:"namespace,omitempty"`
	Gateway    string            `json:"gateway,omitempty"`
	Host       string            `json:"host,omitempty"`
	Path       string            `json:"path,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	DryRun     bool              `json:"dryRun,omitempty"`
}

func by(namespace, user string) call {
	return call{Namespace: namespace, Attributes: map[string]string{"user": user}}
}

var httpClient = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

type answer struct {
	StatusCode int
	Header     http.Header
}

func (c call) send(e *testenv.Enforcer) (answer, error) {
	body, _ := json.Marshal(c)
	response, err := httpClient.Post("http://"+e.HTTPAddr+"/v1/check", "application/json", bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return answer{response.StatusCode, response.Header}, err
}

// expect makes a call once for each status, to each enforcer in turn.
func (w *world) expect(c call, statuses ...int) {
	w.t.Helper()
	for i, want := range statuses {
		response, err := c.send(w.enforcers[i%len(w.enforcers)])
		testenv.Must(w.t, err)
		if response.StatusCode != want {
			w.t.Fatalf("call %d of %+v: got %d, want %v", i+1, c, response.StatusCode, statuses)
		}
	}
}

// limitAt returns nil if the tightest limit on a call is this one, or with "" if there is none. It charges nothing.
func limitAt(e *testenv.Enforcer, c call, limit string) error {
	c.DryRun = true
	response, err := c.send(e)
	if err != nil {
		return err
	}
	if got := response.Header.Get("X-RateLimit-Limit"); got != limit || response.StatusCode >= 500 {
		return fmt.Errorf("%+v: status %d and limit %q, want limit %q", c, response.StatusCode, got, limit)
	}
	return nil
}

// awaitLimit is for the changes that no status reports.
func (w *world) awaitLimit(c call, limit string) {
	w.t.Helper()
	for _, e := range w.enforcers {
		testenv.Eventually(w.t, func() error { return limitAt(e, c, limit) })
	}
}

func metrics(t testing.TB, addr string) string {
	t.Helper()
	response, err := httpClient.Get("http://" + addr + "/metrics")
	testenv.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return string(text)
}

func (w *world) awaitMetric(addr, sample string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if !strings.Contains(metrics(w.t, addr), "\n"+sample+"\n") {
			return fmt.Errorf("%s does not show %s", addr, sample)
		}
		return nil
	})
}

func (w *world) idle() error {
	text := metrics(w.t, w.controller.MetricsAddr)
	work := sum(text, "workqueue_depth") + sum(text, "controller_runtime_active_workers")
	if work > 0 || sum(text, "controller_runtime_reconcile_total") == 0 {
		return fmt.Errorf("the controller has not started, or has %v things to do", work)
	}
	return nil
}

// sum adds up the samples of a metric that have all these labels.
func sum(text, name string, labels ...string) (total float64) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, name+"{") && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			total += value
		}
	}
	return total
}
