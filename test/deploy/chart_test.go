// Package deploy tests what is shipped to install and watch Weir, short of running pods, which test/e2e does.
package deploy

import (
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/weir-dev/weir/internal/testenv"
)

const namespace = "limits"

func helmTemplate(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	out, err := exec.Command(testenv.Program(t, "helm"), append([]string{"template", "weir", testenv.Path("charts", "weir"),
		"--namespace", namespace, "--values", testenv.WriteFile(t, "values.yaml", values)}, flags...)...).CombinedOutput()
	return string(out), err
}

func render(t *testing.T, values string, flags ...string) string {
	t.Helper()
	out, err := helmTemplate(t, values, flags...)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return out
}

// objects indexes manifests by "KIND/NAME".
func objects(t *testing.T, manifests string) map[string]unstructured.Unstructured {
	t.Helper()
	all := map[string]unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		testenv.Must(t, err)
		all[object.GetKind()+"/"+object.GetName()] = object
	}
}

func find[T any](t *testing.T, manifests, key string) (typed T) {
	t.Helper()
	object, ok := objects(t, manifests)[key]
	if !ok {
		t.Fatalf("there is no %s", key)
	}
	testenv.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
	return typed
}

const (
	tuned = `
imagePullSecrets: [{name: registry}]
controller:
  podSpec: {priorityClassName: system-cluster-critical}
enforcer:
  replicas: null
  podLabels: {team: platform}
  podAnnotations: {sidecar.istio.io/inject: "false"}
  podSpec: {nodeSelector: {pool: edge}, topologySpreadConstraints: []}
  secrets: [weir.tls]
  flags: {upstream: "http://app:80", tls-cert-file: /etc/secrets/weir.tls/tls.crt, tls-key-file: /etc/secrets/weir.tls/tls.key}
redis:
  bundled:
    persistence: {enabled: false}
    tenants: {"1234": "0000000000000000000000000000000000000000000000000000000000000000"}
monitoring: {dashboard: true, labels: {release: metrics}}
`
	ownRedis = `
existingSecret: keys
redis:
  external: {url: "rediss://weir@a.example:6380?addr=b.example:6380", mode: cluster, passwordSecret: redis-login}
enforcer:
  flags: {allow-refunds: true, jwt-issuer: [a=a.json, b=b.json]}
`
)

func TestRenderingIsRepeatable(t *testing.T) {
	for _, values := range []string{"", tuned, ownRedis} {
		if first := render(t, values); first != render(t, values) {
			t.Errorf("two renderings differ, with the values %q", values)
		}
	}
}

func TestValuesReachThePod(t *testing.T) {
	enforcer := find[appsv1.Deployment](t, render(t, tuned), "Deployment/weir-enforcer").Spec
	pod := enforcer.Template
	if enforcer.Replicas != nil || pod.Labels["team"] != "platform" || len(pod.Annotations) != 1 ||
		pod.Spec.NodeSelector["pool"] != "edge" || len(pod.Spec.TopologySpreadConstraints) != 0 || len(pod.Spec.ImagePullSecrets) != 1 {
		t.Errorf("some value is lost: %+v", enforcer)
	}
}

func TestYourOwnRedisAndSecret(t *testing.T) {
	manifests := render(t, ownRedis)
	for key := range objects(t, manifests) {
		if strings.HasSuffix(key, "/weir-redis") {
			t.Errorf("%s is installed", key)
		}
	}

	pod := find[appsv1.Deployment](t, manifests, "Deployment/weir-enforcer").Spec.Template.Spec
	for _, want := range []string{
		"--redis=rediss://weir@a.example:6380?addr=b.example:6380", "--redis-mode=cluster", "--redis-password-file=/etc/weir/redis-password",
		"--allow-refunds=true", "--jwt-issuer=a=a.json", "--jwt-issuer=b=b.json",
	} {
		if args := pod.Containers[0].Args; !slices.Contains(args, want) {
			t.Errorf("no %s in %q", want, args)
		}
	}
	var mounted []string
	for _, source := range pod.Volumes[0].Projected.Sources {
		mounted = append(mounted, source.Secret.Name+"/"+source.Secret.Items[0].Key)
	}
	if want := []string{"keys/identity-key", "redis-login/redis-password"}; !slices.Equal(mounted, want) {
		t.Errorf("mounted %q, want %q", mounted, want)
	}

	if strings.Contains(manifests, "--bootstrap-secret") {
		t.Error("the controller is told to create a Secret")
	}
	for _, rule := range find[rbacv1.Role](t, manifests, "Role/weir-controller").Rules {
		if slices.Contains(rule.Resources, "secrets") {
			t.Errorf("the controller keeps a right that it does not use: %+v", rule)
		}
	}
}

func TestAnEmptyListOfPeersAdmitsNobody(t *testing.T) {
	manifests := render(t, "networkPolicy: {clients: [], apps: [], scrapers: []}")
	if rules := find[networkingv1.NetworkPolicy](t, manifests, "NetworkPolicy/weir-enforcer").Spec.Ingress; len(rules) != 0 {
		t.Errorf("got %+v, want no rule", rules)
	}
}

func TestTheListenersForTokensCanBeLeftOut(t *testing.T) {
	with, without := render(t, ""), render(t, "enforcer: {appListener: false, tenantListener: false}")
	for _, part := range []string{"--app-addr=:8082", "containerPort: 8082", "port: 8082, targetPort: app", "[{port: 8082}]", "/openid/v1/jwks", "8083", "weir-admin"} {
		if !strings.Contains(with, part) || strings.Contains(without, part) {
			t.Errorf("want %q by default, and not without the listener", part)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		`enforcer: {flags: {trusted-proxy: 10.0.0.0/8}}`:                  `"trusted-proxy", which is no flag`,
		`{connect: {istio: true}, enforcer: {flags: {tls-cert-file: a}}}`: "connect.caConfigMap",
		`connect: {caConfigMap: weir-ca}`:                                 "tls-cert-file",
		`enforcer: {replica: 3}`:                                          "'replica' not allowed",
		`enforcer: {flags: {--allow-refunds: true}}`:                      "--allow-refunds",
		`redis: {external: {url: "redis.example:6379"}}`:                  "/redis/external/url",
		`redis: {external: {url: "redis://:s3cret@redis.example"}}`:       "redis.external.passwordSecret",
		`redis: {external: {url: "redis://sentinel?password=s3cret"}}`:    "redis.external.passwordSecret",
		`redis: {bundled: {maxmemory: 1Gi}}`:                              "/redis/bundled/maxmemory",
		`redis: {bundled: {tenants: {forum: a-password-not-its-hash}}}`:   "/redis/bundled/tenants/forum",
	} {
		if out, err := helmTemplate(t, values); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %v, want an error with %q:\n%.300s", values, err, want, out)
		}
	}
}
