package kubeenv

import (
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/internal/testenv"
)

// ModuleDir returns the directory of a Go module that go.mod requires. Tests read other projects' CRDs from there.
func ModuleDir(t testenv.T, module string) string {
	t.Helper()
	cmd := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module)
	cmd.Dir = testenv.Path()
	out, err := cmd.Output()
	testenv.Must(t, err)
	return strings.TrimSpace(string(out))
}

// InstallCRDs installs the CRDs in these files or folders, and returns once they are served.
func (u User) InstallCRDs(t testenv.T, paths ...string) {
	t.Helper()
	silenceEnvtest()
	_, err := envtest.InstallCRDs(u.Config, envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true, MaxTime: testenv.Patience})
	testenv.Must(t, err)
}

// InstallGatewayAPI installs CRDs of Gateway API's standard channel, named by their plurals, such as "httproutes".
// Each costs the API server time, so a test names only those that it needs.
func (u User) InstallGatewayAPI(t testenv.T, resources ...string) {
	t.Helper()
	dir := filepath.Join(ModuleDir(t, "sigs.k8s.io/gateway-api"), "config", "crd", "standard")
	paths := make([]string, len(resources))
	for i, resource := range resources {
		paths[i] = filepath.Join(dir, gatewayv1.GroupName+"_"+resource+".yaml")
	}
	u.InstallCRDs(t, paths...)
}
