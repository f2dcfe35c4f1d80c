package connect

import (
	"debug/buildinfo"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir-dev/weir/internal/testenv"
)

const (
	ownPolicy = "envoyextensionpolicy/weir-connect-edge --namespace infra"
	ownGrant  = "referencegrants.v1beta1.gateway.networking.k8s.io/weir-connect-infra --namespace weir-system"
	jwtKey    = "a key of thirty-two bytes or more"
	tlsValues = `{connect: {envoyGateway: true, caConfigMap: weir-ca}, enforcer: {flags: {tls-cert-file: tls.crt}}}`
)

// extensionPolicyCRD is in the module from which egctl was built.
func extensionPolicyCRD(t *testing.T) string {
	info, err := buildinfo.ReadFile(testenv.Program(t, "egctl"))
	testenv.Must(t, err)
	download := exec.Command("go", "mod", "download", "-json", info.Main.Path+"@"+info.Main.Version)
	download.Dir = t.TempDir()
	out, err := download.Output()
	testenv.Must(t, err)
	return filepath.Join(decode[struct{ Dir string }](t, string(out)).Dir,
		"charts/gateway-helm/charts/crds/crds/generated/gateway.envoyproxy.io_envoyextensionpolicies.yaml")
}

func jwtPolicy() string {
	return fmt.Sprintf(`
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: jwt, namespace: infra}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  jwt: {providers: [{name: test, localJWKS: {type: Inline, inline: '{"keys": [{"kty": "oct", "alg": "HS256", "k": %q}]}'}}]}`,
		base64.RawURLEncoding.EncodeToString([]byte(jwtKey)))
}

// usersPolicy is an EnvoyExtensionPolicy that is not Weir's. Its processor does not exist, and is passed over.
func usersPolicy(namespace, kind, name, extension string) string {
	return fmt.Sprintf(`
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {name: mine, namespace: %s}
spec: {targetRefs: [{group: gateway.networking.k8s.io, kind: %s, name: %s}], %s}`, namespace, kind, name, extension)
}

const usersProcessor = "extProc: [{backendRefs: [{name: audit, port: 80}], failOpen: true}]"

// report writes into the cluster the status that Envoy Gateway gives each EnvoyExtensionPolicy.
func (w *world) report(t *testing.T, manifests string) {
	t.Helper()
	var output struct {
		EnvoyExtensionPolicies []struct {
			Metadata struct{ Namespace, Name string }
			Status   struct{ Ancestors []map[string]any }
		}
	}
	testenv.EnvoyGateway{Manifests: manifests}.Translate(t, "gateway-api", &output)
	for _, policy := range output.EnvoyExtensionPolicies {
		for _, ancestor := range policy.Status.Ancestors {
			for _, condition := range ancestor["conditions"].([]any) {
				condition.(map[string]any)["lastTransitionTime"] = "2027-01-01T00:00:00Z"
			}
		}
		patch, err := json.Marshal(map[string]any{"status": map[string]any{"ancestors": policy.Status.Ancestors}})
		testenv.Must(t, err)
		w.kubectl(t, string(patch), fmt.Sprintf("patch envoyextensionpolicy %s --namespace %s --subresource status --type merge --patch-file /dev/stdin",
			policy.Metadata.Name, policy.Metadata.Namespace))
	}
}

func (w *world) testEnvoyGateway(t *testing.T) {
	addr := testenv.FreeAddr(t)
	site := join(gateway("infra", "eg", "envoy-gateway", addr), shop("shop", "infra", "{name: app, port: 80}"))
	w.apply(t, join(namespace("infra"), namespace("shop"), site, checkoutPolicy("shop")))

	// The rights and the CRD come late.
	w.awaitStatus(t, "shop", "connect.envoyGateway=true")
	w.apply(t, chart(t, tlsValues, "rbac/connect.yaml"))
	w.awaitStatus(t, "shop", "no CRD envoyextensionpolicies.gateway.envoyproxy.io")
	w.API.InstallCRDs(t, extensionPolicyCRD(t))
	policy, grant := patient(w.await(t, "get --output json "+ownPolicy, "extProc")), w.await(t, "get --output json "+ownGrant, "weir-enforcer")
	w.awaitStatus(t, "shop", "not yet accepted")
	service := chart(t, "", "enforcer/service.yaml")
	w.report(t, join(site, policy, service))
	w.awaitStatus(t, "shop", "not permitted by any ReferenceGrant")
	connected := join(site, policy, grant, service)
	w.report(t, connected)
	w.awaitReady(t, "shop")

	start := func(t *testing.T, manifests string) visitor {
		backends := map[string]string{"shop/app": w.app, "weir-system/weir-enforcer": w.enforcer.GRPCAddr}
		testenv.EnvoyGateway{Manifests: manifests, Backends: backends}.Start(t)
		return visitor{addr: addr, host: "shop.example", user: t.Name()}
	}

	t.Run("limits a rule over TLS and after a JWT policy", func(t *testing.T) {
		ca := testenv.NewCA(t)
		cert := ca.Issue(t, enforcerHost)
		enforcer := w.StartEnforcer("--lease-identity", "tls", "--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile)
		pem, err := os.ReadFile(ca.CertFile)
		testenv.Must(t, err)
		tls := chart(t, tlsValues, "enforcer/service.yaml", "enforcer/backend-tls-policy.yaml")
		w.kubectl(t, tls, "apply --dry-run=server --validate=strict --filename=-")
		testenv.EnvoyGateway{
			Manifests: join(site, policy, grant, tls, jwtPolicy(), example(t, "envoy-gateway/client-traffic-policy.yaml"),
				fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: weir-ca, namespace: weir-system}, data: {ca.crt: %q}}", pem)),
			Backends: map[string]string{"shop/app": w.app, "weir-system/weir-enforcer": enforcer.GRPCAddr},
			CAFile:   ca.CertFile,
		}.Start(t)

		v := visitor{addr: addr, host: "shop.example", user: "ann"}
		v.expect(t, "/cart/pay", 401, 401)
		v.token, err = jwt.New(jwt.SigningMethodHS256).SignedString([]byte(jwtKey))
		testenv.Must(t, err)
		v.expectLimited(t)
		enforcer.Stop()
		v.expect(t, "/cart/pay", 200)
	})
	t.Run("traffic flows without the Service", func(t *testing.T) { start(t, join(site, policy, grant)).expect(t, "/cart/pay", 200, 200) })
	t.Run("traffic flows without the grant", func(t *testing.T) { start(t, join(site, policy, service)).expect(t, "/cart/pay", 200, 200) })

	t.Run("the recipe is what the label writes", func(t *testing.T) {
		type object struct{ Spec json.RawMessage }
		recipe := w.kubectl(t, example(t, "envoy-gateway/extension-policy.yaml"), "apply --dry-run=server --validate=strict --output json --filename=-")
		items := decode[struct{ Items []object }](t, patient(recipe)).Items
		for i, own := range []string{policy, grant} {
			if got, want := strings.Fields(string(items[i].Spec)), strings.Fields(string(decode[object](t, own).Spec)); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("the recipe has\n%s\nbut the controller writes\n%s", got, want)
			}
		}
	})

	t.Run("ext_authz names the route too", func(t *testing.T) {
		// The route is for another host than the one that Weir knows, so only its name can lead to the policy.
		v := start(t, join(strings.Replace(site, "shop.example", "moved.example", 1), service, strings.Replace(grant, "EnvoyExtensionPolicy", "SecurityPolicy", 1), `
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: weir, namespace: infra}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  extAuth: {includeRouteMetadata: true, grpc: {backendRefs: [{name: weir-enforcer, namespace: weir-system, port: 8081}]}}`))
		v.host = "moved.example"
		v.expectLimited(t)
	})

	t.Run("a route's own policy", func(t *testing.T) {
		replacing := usersPolicy("shop", "HTTPRoute", "shop", usersProcessor)
		w.apply(t, replacing)
		w.report(t, join(connected, replacing))
		w.awaitStatus(t, "shop", "shop/mine replaces Weir's")
		w.await(t, "get events --namespace infra --field-selector reason=Bypassed", "shop/mine")
		t.Run("replaces Weir's", func(t *testing.T) { start(t, join(connected, replacing)).expect(t, "/cart/pay", 200, 200) })

		merging := usersPolicy("shop", "HTTPRoute", "shop", "mergeType: StrategicMerge")
		w.apply(t, merging)
		w.awaitReady(t, "shop")
		t.Run("unless it merges", func(t *testing.T) {
			v := start(t, strings.Replace(join(connected, merging), "shop.example", "moved.example", 1))
			v.host = "moved.example"
			v.expectLimited(t)
		})
	})

	t.Run("repairs", func(t *testing.T) {
		w.kubectl(t, "", `patch --type json --patch [{"op":"replace","path":"/spec/extProc/0/failOpen","value":false}] `+ownPolicy)
		w.await(t, "get --output jsonpath={.spec.extProc[0].failOpen} "+ownPolicy, "true")
		w.kubectl(t, "", "delete --wait=false "+ownGrant)
		// Kubernetes deletes what this role owns when Helm deletes the role.
		role := w.kubectl(t, "", "get clusterrole weir-connect-envoy-gateway --output jsonpath={.metadata.uid}")
		for _, object := range []string{ownPolicy, ownGrant} {
			w.await(t, "get --output jsonpath={.metadata.ownerReferences[*].uid} "+object, role)
		}
	})

	t.Run("gives way to a user's policy on the Gateway", func(t *testing.T) {
		w.apply(t, usersPolicy("infra", "Gateway", "edge", usersProcessor))
		w.await(t, "get --ignore-not-found "+ownPolicy, "")
		w.awaitStatus(t, "shop", "this has infra/mine")
		w.kubectl(t, "", "delete envoyextensionpolicy mine --namespace infra")
		w.await(t, "get --output name "+ownPolicy, "weir-connect-edge")
	})

	t.Run("goes with the label", func(t *testing.T) {
		w.kubectl(t, "", "label gateway edge --namespace infra weir.dev/enforce-")
		w.await(t, "get --ignore-not-found "+ownPolicy, "")
		w.await(t, "get --ignore-not-found "+ownGrant, "")
		w.awaitStatus(t, "shop", "no label weir.dev/enforce")
	})
}
