package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestKubernetesMustBeNewEnough(t *testing.T) {
	if out, err := helmTemplate(t, "", "--kube-version", "1.30.9"); err == nil || !strings.Contains(out, "1.31") {
		t.Errorf("got %v, want an error that names 1.31:\n%.300s", err, out)
	}
	// Providers add a suffix, which makes the version a prerelease.
	render(t, "", "--kube-version", "1.31.0-gke.100")
}

func TestOpenShiftChoosesRedissIDs(t *testing.T) {
	context := func(flags ...string) *corev1.PodSecurityContext {
		return find[appsv1.StatefulSet](t, render(t, "", flags...), "StatefulSet/weir-redis").Spec.Template.Spec.SecurityContext
	}
	if got := context("--api-versions", "security.openshift.io/v1"); got.RunAsUser != nil || got.RunAsGroup != nil || got.FSGroup != nil || !*got.RunAsNonRoot {
		t.Errorf("on OpenShift: %v", got)
	}
	if got := context(); got.RunAsUser == nil || got.FSGroup == nil {
		t.Errorf("elsewhere: %v", got)
	}
}

// Istio chooses HTTP/2 by this name, whether or not it uses TLS.
func TestTheGRPCPortIsCalledThatWithTLSToo(t *testing.T) {
	for _, port := range find[corev1.Service](t, render(t, tuned), "Service/weir-enforcer").Spec.Ports {
		if want := map[string]string{"http": "https", "grpc": "grpc"}[port.Name]; want != "" && *port.AppProtocol != want {
			t.Errorf("the port %s is for %s, want %s", port.Name, *port.AppProtocol, want)
		}
	}
}

func TestTheRightsToAGatewaysExtensionsComeOnlyWithTheirValue(t *testing.T) {
	for values, want := range map[string][]string{
		"":                              nil,
		"connect: {envoyGateway: true}": {"envoyextensionpolicies", "--connect=envoy-gateway"},
		"connect: {istio: true, clusterDomain: k8s.example}": {"envoyfilters", "--connect=istio", "--cluster-domain=k8s.example"},
	} {
		manifests := render(t, values)
		for _, part := range []string{"envoyextensionpolicies", "--connect=envoy-gateway", "envoyfilters", "--connect=istio", "--cluster-domain=k8s.example"} {
			if got := strings.Contains(manifests, part); got != slices.Contains(want, part) {
				t.Errorf("with %q, is %s there? %t", values, part, got)
			}
		}
	}
}

// Contour drops a virtual host whose extension has no Service.
func TestContoursServiceOutlivesTheRelease(t *testing.T) {
	chart, recipe := render(t, ""), string(read(t, "examples", "contour", "httpproxy.yaml"))
	name := objects(t, recipe)["ExtensionService/weir"].Object["spec"].(map[string]any)["services"].([]any)[0].(map[string]any)["name"].(string)
	if _, ok := objects(t, chart)["Service/"+name]; ok {
		t.Fatalf("uninstalling deletes the Service %s", name)
	}
	own, charts := find[corev1.Service](t, recipe, "Service/"+name).Spec, find[corev1.Service](t, chart, "Service/weir-enforcer").Spec
	isGRPC := func(port corev1.ServicePort) bool {
		return port.Name == "grpc" && port.TargetPort == own.Ports[0].TargetPort
	}
	if !maps.Equal(own.Selector, charts.Selector) || !slices.ContainsFunc(charts.Ports, isGRPC) {
		t.Errorf("%v does not lead to the enforcers' gRPC port", own)
	}
}
