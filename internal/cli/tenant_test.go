//go:build !quick

package cli_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/satoken"
	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

// startPodNetwork stands in for a cluster's network, in which every address is this machine's loopback. The API server
// refuses that for a Service's endpoint. It returns the flag that sends the API server's connections to pods this way.
func startPodNetwork(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pod, err := net.Dial("tcp", "127.0.0.1:"+testenv.Port(r.RequestURI))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer pod.Close()
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(pod, conn)
			_ = pod.Close()
		}()
		_, _ = io.Copy(conn, pod)
	}))
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	testenv.Must(t, cmp.Or(err, server.Listener.Close()))
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	return "--egress-selector-config-file=" + testenv.WriteFile(t, "egress.yaml", `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: "`+socket+`"}}}}]`)
}

// installTenantAccess applies the install's own manifests for it, and points their Service at a listener.
func installTenantAccess(t *testing.T, api *kubeenv.APIServer, addr string) {
	objects, err := os.ReadFile("testdata/cluster/tenants.yaml")
	testenv.Must(t, err)
	_, err = api.Kubectl(t, strings.ReplaceAll(string(objects), "TENANT_PORT", testenv.Port(addr)), "create", "--filename=-",
		"--filename", testenv.Path("config", "rbac", "aggregated.yaml"), "--filename", testenv.Path("config", "rbac", "tenants.yaml"),
		"--filename", testenv.Path("config", "enforcer", "admin-service.yaml"))
	testenv.Must(t, err)
	_, err = api.Kubectl(t, "", "patch", "-n", "weir-system", "pod/enforcer-ready", "--subresource=status", "--patch", `{"status": {"podIP": "192.0.2.1", "podIPs": [{"ip": "192.0.2.1"}]}}`)
	testenv.Must(t, err)
}

// testTenantTokens tries what a user can send to the tenants' listener in place of what the commands do.
func testTenantTokens(t *testing.T, api *kubeenv.APIServer, addr string) {
	edna, operator := api.As(t, "edna"), api.As(t, "operator")
	const admin = "--audience=" + satoken.AdminAudience
	named := func(user string) string { return "--audience=" + satoken.UserAudience + user }
	refused := func(user kubeenv.User, want string, flags ...string) error {
		_, err := user.Kubectl(t, "", append([]string{"create", "token", "default", "--namespace=shop"}, flags...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("asking for a token with %q: got %w, want %q", flags, err, want)
		}
		return nil
	}
	// The admission policy takes a moment to come into force.
	testenv.Eventually(t, func() error { return refused(edna, "weir-admin and weir-admin:edna", admin, named("someone-else")) })
	testenv.Must(t, refused(edna, "must have just the audiences", admin))
	testenv.Must(t, refused(operator, "only for those who may update", admin, named("operator")))

	own := edna.Token(t, "shop", admin, named("edna"))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	for _, c := range []struct {
		name, token, namespace string
		status                 int
		want                   string
	}{
		{"the user's own", own, "", 200, "checkout"},
		{"another namespace", own, "forum", 403, "the token is for namespace shop"},
		{"a namespace that does not exist", own, "absent", 403, "the token is for namespace shop"},
		{"none", "", "shop", 403, "has no token"},
		{"a changed one", own[:len(own)-4] + "AAAA", "shop", 403, "error"},
		{"an ordinary one", operator.Token(t, "shop"), "shop", 403, "must have just the audiences"},
		{"an app's", operator.Token(t, "shop", "--audience="+satoken.Audience, named("edna")), "shop", 403, "must have just the audiences"},
		{"a pod's", edna.Token(t, "shop", admin, named("edna"), "--bound-object-kind=Pod", "--bound-object-name=app"), "shop", 403, "belongs to a pod"},
	} {
		request, err := http.NewRequest(http.MethodPost, "https://"+addr+"/v1/policies", strings.NewReader(`{"namespace": "`+c.namespace+`"}`))
		testenv.Must(t, err)
		request.Header = http.Header{"Content-Type": {"application/json"}, satoken.AdminHeader: {c.token}}
		response, err := client.Do(request)
		testenv.Must(t, err)
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s: got %d %s (%v), want %d with %q", c.name, response.StatusCode, body, err, c.status, c.want)
		}
	}
}
