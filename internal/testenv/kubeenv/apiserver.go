// Package kubeenv starts a real Kubernetes API server, with Weir's CRDs and RBAC enforced.
// There are no nodes and no built-in controllers: nothing collects garbage, and a deleted
// namespace stays Terminating.
package kubeenv

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/weir-dev/weir/internal/testenv"
)

// User is a way in to the API server.
type User struct {
	Config *rest.Config
	// Kubeconfig is the path of a file for KUBECONFIG.
	Kubeconfig string
}

// APIServer is kube-apiserver and its etcd. Its User is an administrator.
// Its Process is kube-apiserver alone, so objects survive a Kill and a Restart.
type APIServer struct {
	*testenv.Process
	User
	Etcd *testenv.Process

	url string
	ca  *testenv.CA
}

// Start starts an API server, with extra arguments for kube-apiserver. That takes seconds: to
// share one among a package's tests, start it in TestMain, under testenv.Main.
//
// The processes are testenv's and not envtest's, which can be neither frozen nor killed, and
// which outlive a test binary that panics.
func Start(t testenv.T, args ...string) *APIServer {
	t.Helper()
	addr, etcdURL := testenv.FreeAddr(t), "http://"+testenv.FreeAddr(t)
	s := &APIServer{url: "https://" + addr, ca: testenv.NewCA(t)}
	s.User = s.As(t, "admin", "system:masters")
	s.Etcd = testenv.Start(t, testenv.Command{
		Path: testenv.Program(t, "etcd"),
		Args: []string{
			"--data-dir=data", "--unsafe-no-fsync", "--listen-peer-urls=http://" + testenv.FreeAddr(t),
			"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
		},
		Ready: testenv.Serving(etcdURL + "/health"),
	})

	client, err := discovery.NewDiscoveryClientForConfig(s.Config)
	testenv.Must(t, err)
	serving := s.ca.Issue(t, "kube-apiserver")
	s.Process = testenv.Start(t, testenv.Command{
		Path: testenv.Program(t, "kube-apiserver"),
		Args: append([]string{
			"--etcd-servers=" + etcdURL, "--bind-address=127.0.0.1", "--secure-port=" + testenv.Port(addr),
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
			"--tls-cert-file=" + serving.CertFile, "--tls-private-key-file=" + serving.KeyFile, "--client-ca-file=" + s.ca.CertFile,
			"--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount", "--service-account-issuer=" + s.url,
			"--service-account-key-file=" + serving.KeyFile, "--service-account-signing-key-file=" + serving.KeyFile,
		}, args...),
		Ready: func() error { return client.RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error() },
	})

	s.InstallCRDs(t, testenv.Path("config", "crd", "bases"))
	return s
}

// silenceEnvtest spares the output a stack trace about the missing logger.
var silenceEnvtest = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// As makes credentials for a user, who has only what RBAC grants.
// A service account is the user "system:serviceaccount:NAMESPACE:NAME".
func (s *APIServer) As(t testenv.T, name string, groups ...string) User {
	t.Helper()
	cert := s.ca.Issue(t, name, groups...)
	user := User{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: s.url, CertificateAuthority: s.ca.CertFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {ClientCertificate: cert.CertFile, ClientKey: cert.KeyFile}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, user.Kubeconfig)
	testenv.Must(t, err)
	user.Config, err = clientcmd.BuildConfigFromFlags("", user.Kubeconfig)
	testenv.Must(t, err)
	user.Config.QPS = -1
	// Given files, client-go would reload them from a goroutine that goleak reports.
	testenv.Must(t, rest.LoadTLSFiles(user.Config))
	user.Config.CertFile, user.Config.KeyFile = "", ""
	return user
}

// Kubectl runs the real kubectl as this user, and returns its standard output.
// An error holds its standard error.
func (u User) Kubectl(t testenv.T, stdin string, args ...string) (string, error) {
	t.Helper()
	flags := []string{"--kubeconfig", u.Kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(u.Kubeconfig), "cache")}
	cmd := exec.Command(testenv.Program(t, "kubectl"), append(flags, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out), err
}

// Token returns a token of a namespace's ServiceAccount "default". The flags are those of `kubectl create token`.
func (u User) Token(t testenv.T, namespace string, flags ...string) string {
	t.Helper()
	token, err := u.Kubectl(t, "", append([]string{"create", "token", "default", "--namespace", namespace}, flags...)...)
	testenv.Must(t, err)
	return strings.TrimSpace(token)
}
