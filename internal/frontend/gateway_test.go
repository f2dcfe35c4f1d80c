package frontend_test

import (
	"fmt"
	"testing"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestACallerNamesItsGateway(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, fronttest.Policy("closed",
		"targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}], limits: [{name: l, algorithm: FixedWindow, rate: 0/m}]"))
	addr := serve(t, frontend.NewHTTPServer(e, fronttest.Account(), frontend.HTTPOptions{Logger: quiet}))
	service := rlsv3.NewRateLimitServiceClient(serveGRPC(t, e))
	for gateway, want := range map[string]struct {
		auth, check int
		code        rlsv3.RateLimitResponse_Code
	}{
		"default/edge":     {429, 429, rlsv3.RateLimitResponse_OVER_LIMIT},
		"default/edge/web": {429, 429, rlsv3.RateLimitResponse_OVER_LIMIT},
		"default/edge:443": {429, 429, rlsv3.RateLimitResponse_OVER_LIMIT},
		"default/inner":    {200, 200, rlsv3.RateLimitResponse_OK},
		"edge":             {404, 400, rlsv3.RateLimitResponse_OVER_LIMIT},
		"default/edge:0":   {404, 400, rlsv3.RateLimitResponse_OVER_LIMIT},
	} {
		auth, _ := exchange(t, addr, "GET /v1/auth/traefik/gateway/"+gateway+" HTTP/1.1\r\n"+caddyHeaders+"\r\n")
		body := fmt.Sprintf(`{"gateway": %q}`, gateway)
		check, _ := exchange(t, addr, fmt.Sprintf("POST /v1/check HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
		answer, err := service.ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{Domain: "*", Descriptors: []*commonv3.RateLimitDescriptor{
			{Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: "weir.gateway", Value: gateway}}},
		}})
		testenv.Must(t, err)
		if auth.StatusCode != want.auth || check.StatusCode != want.check || answer.GetOverallCode() != want.code {
			t.Errorf("%s: got %d, %d and %v, want %v", gateway, auth.StatusCode, check.StatusCode, answer.GetOverallCode(), want)
		}
	}
}
