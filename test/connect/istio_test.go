package connect

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

const ownFilter = "envoyfilter/weir-connect-edge --namespace mesh"

// envoyFilterCRD takes that one from the file in which Istio has all its CRDs.
func envoyFilterCRD(t *testing.T) string {
	all, err := os.ReadFile(filepath.Join(kubeenv.ModuleDir(t, "istio.io/api"), "kubernetes", "customresourcedefinitions.gen.yaml"))
	testenv.Must(t, err)
	crds := strings.Split(string(all), "\n---\n")
	return testenv.WriteFile(t, "crd.yaml", crds[slices.IndexFunc(crds, func(crd string) bool { return strings.Contains(crd, "name: envoyfilters.") })])
}

// patchedFilters stands in for istiod. It applies an EnvoyFilter to the HTTP filters of a gateway's listener.
func patchedFilters(t *testing.T, object, addr string) string {
	var spec networking.EnvoyFilter
	testenv.Must(t, protojson.Unmarshal(decode[struct{ Spec json.RawMessage }](t, patient(object)).Spec, &spec))
	filters := []map[string]any{{
		"name": "envoy.filters.http.router", "typed_config": map[string]any{"@type": "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router"},
	}}
	for _, patch := range spec.GetConfigPatches() {
		listener := patch.GetMatch().GetListener()
		if port := listener.GetPortNumber(); port != 0 && strconv.Itoa(int(port)) != testenv.Port(addr) {
			continue
		}
		at := slices.IndexFunc(filters, func(f map[string]any) bool {
			return f["name"] == listener.GetFilterChain().GetFilter().GetSubFilter().GetName()
		})
		if at < 0 || patch.GetApplyTo() != networking.EnvoyFilter_HTTP_FILTER || patch.GetMatch().GetContext() != networking.EnvoyFilter_GATEWAY {
			t.Fatalf("this patch meets no HTTP filter of a gateway: %v", patch)
		}
		switch value := patch.GetPatch().GetValue().AsMap(); patch.GetPatch().GetOperation() {
		case networking.EnvoyFilter_Patch_INSERT_BEFORE:
			filters = slices.Insert(filters, at, value)
		case networking.EnvoyFilter_Patch_REPLACE:
			filters[at] = value
		default:
			t.Fatalf("the test does not know the operation of %v", patch)
		}
	}
	text, err := json.Marshal(filters)
	testenv.Must(t, err)
	return string(text)
}

// istioGateway runs an EnvoyFilter on a live Envoy. Its one route has a name that a hostile tenant might give it.
func (w *world) istioGateway(t *testing.T, object, addr, enforcerCluster string) {
	testenv.StartEnvoy(t, fmt.Sprintf(`
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %s}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                http_filters: %s
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes: [{name: httproute/books/shop/rule/1/match/0/books_example, match: {prefix: /}, direct_response: {status: 200}}]
  clusters:
    - name: %q
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: weir
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]
`, testenv.Port(addr), patchedFilters(t, object, addr), enforcerCluster, testenv.Port(w.enforcer.GRPCAddr)))
}

func (w *world) testIstio(t *testing.T) {
	const cluster = "outbound|8081||" + enforcerHost + ".cluster.local"
	addr := testenv.FreeAddr(t)
	w.API.InstallCRDs(t, envoyFilterCRD(t))
	w.apply(t, join(chart(t, "connect: {istio: true}", "rbac/connect.yaml"), namespace("mesh"), namespace("books"), namespace("istio-system"),
		"{apiVersion: networking.istio.io/v1alpha3, kind: EnvoyFilter, metadata: {name: weir-connect-edge, namespace: mesh}, spec: {priority: 7}}",
		gateway("mesh", "istio", "istio", addr), shop("books", "mesh", "{name: app, port: 80}"), checkoutPolicy("books")))

	// A user's object has the name, and is left as it is.
	w.awaitStatus(t, "books", "Weir did not write")
	w.await(t, "get --output jsonpath={.spec} "+ownFilter, `{"priority":7}`)
	w.kubectl(t, "", "delete --wait=false "+ownFilter)
	filter := w.await(t, "get --output json "+ownFilter, "mesh/edge:"+testenv.Port(addr))
	w.awaitReady(t, "books")
	recipe := w.kubectl(t, example(t, "istio/envoy-filter.yaml"), "apply --dry-run=server --validate=strict --output json --filename=-")

	for name, c := range map[string]struct{ object, addr string }{
		"by label": {filter, addr}, "where the pod has another port": {filter, testenv.FreeAddr(t)}, "by the recipe": {recipe, addr},
	} {
		t.Run(name, func(t *testing.T) {
			w.istioGateway(t, c.object, c.addr, cluster)
			visitor{addr: c.addr, host: "books.example", user: name}.expectLimited(t)
		})
	}
	for name, object := range map[string]string{"by label": filter, "by the recipe": recipe} {
		t.Run("traffic flows without the Service, "+name, func(t *testing.T) {
			w.istioGateway(t, object, addr, "another")
			visitor{addr: addr, host: "books.example", user: "ann"}.expect(t, "/cart/pay", 200, 200)
		})
	}

	w.kubectl(t, "", "delete gateway edge --namespace mesh")
	w.await(t, "get --ignore-not-found "+ownFilter, "")
}
