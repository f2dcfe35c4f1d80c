package gateways

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// BenchmarkEnvoy times a limited request through each example, with Redis. With -cpu N there are N clients.
func BenchmarkEnvoy(b *testing.B) {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(app.Close)
	policies := testenv.WriteFile(b, "policies.yaml", policy("p", "identity: [{clientIP: {}}], limits: [{name: l, algorithm: FixedWindow, rate: 1000000000/h}]"))
	e := testenv.StartEnforcer(b, "--redis", testenv.StartRedis(b).URL, "--policies", policies)
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	for _, c := range []struct {
		name, file string
		edits      []string
	}{
		{"ext_proc", extProc, nil},
		{"ext_proc without metadata", extProc, []string{"key: weir-figures", "key: unused"}},
		{"ext_authz", extAuthz, nil},
		{"rls", rateLimit, nil},
	} {
		_, addr := testenv.StartEnvoyExample(b, c.file, e.GRPCAddr, app.Listener.Addr().String(), c.edits...)
		b.Run(c.name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					response, err := (&http.Client{Transport: transport}).Get("http://" + addr)
					if err != nil || response.Body.Close() != nil || response.Header.Get(enforcer.HeaderLimit) == "" {
						b.Errorf("got %v, %v", response, err)
						return
					}
				}
			})
		})
	}
}
