//go:build !quick

package cli_test

import (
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

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

func TestClusterScripts(t *testing.T) {
	t.Parallel()
	api := kubeenv.Start(t, startPodNetwork(t))
	objects, err := os.ReadFile("testdata/cluster/objects.yaml")
	testenv.Must(t, err)
	kubectl := func(stdin string, args ...string) {
		_, err := api.Kubectl(t, stdin, args...)
		testenv.Must(t, err)
	}
	kubectl(strings.ReplaceAll(string(objects), "KUBELET_PORT", startKubelet(t, "weir-system/enforcer-ready", "forum/app")), "create", "--filename=-")
	kubectl("", "patch", "-n", "weir-system", "pod/enforcer-ready", "--subresource=status", "--patch", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)

	tenantAddr := testenv.FreeAddr(t)
	installTenantAccess(t, api, tenantAddr)

	testenv.Start(t, testenv.Command{Path: testenv.Weir(t), Args: []string{"controller", "--kubeconfig", api.Kubeconfig, "--metrics-addr", testenv.FreeAddr(t)}})
	enforcer := testenv.StartEnforcer(t, "--kubeconfig", api.Kubeconfig, "--redis", testenv.StartRedis(t).URL, "--redis-timeout=30s", "--tenant-addr", tenantAddr)
	kubectl("", "wait", "--for=condition=Ready", "--timeout=1m", "-n", "forum", "wrl/login", "cwrl/quota")
	kubectl("", "wait", "--for=condition=Ready", "--timeout=1m", "-n", "shop", "wrl/checkout")
	testTenantTokens(t, api, tenantAddr)

	plugins := t.TempDir()
	for _, name := range []string{"kubectl-weir", "kubectl_complete-weir"} {
		testenv.Must(t, os.Symlink(testenv.Weir(t), filepath.Join(plugins, name)))
	}
	runWith(t, "testdata/cluster", map[string]string{
		"KUBECONFIG": api.Kubeconfig, "TENANT": api.As(t, "tenant").Kubeconfig, "ENFORCER": enforcer.HTTPAddr,
		"WEIR_ADMIN_PORT": testenv.Port(enforcer.AdminAddr), "IDLE_PORT": testenv.Port(testenv.FreeAddr(t)),
		"KUBECTL": testenv.Program(t, "kubectl"), "PLUGINS": plugins, "EDNA": api.As(t, "edna").Kubeconfig,
	})
}

// startKubelet serves the port-forwards of some pods, whose loopback is this machine's, and returns its port.
// The API server in front of it is real, and test/e2e has a real kubelet.
func startKubelet(t *testing.T, pods ...string) string {
	mux := http.NewServeMux()
	for _, pod := range pods {
		mux.HandleFunc("/portForward/"+pod, forwardPort)
	}
	server := httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{NextProtos: []string{"http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return testenv.Port(server.Listener.Addr().String())
}

func forwardPort(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	})
	defer conn.Close()
	reason, data := <-streams, <-streams
	if reason.Headers().Get(corev1.StreamType) != corev1.StreamTypeError {
		reason, data = data, reason
	}
	if pod, err := net.Dial("tcp", "127.0.0.1:"+data.Headers().Get(corev1.PortHeader)); err != nil {
		fmt.Fprint(reason, err)
	} else {
		go func() { _, _ = io.Copy(data, pod) }()
		_, _ = io.Copy(pod, data)
		_ = pod.Close()
	}
	_, _ = reason.Close(), data.Close()
	<-conn.CloseChan()
}
