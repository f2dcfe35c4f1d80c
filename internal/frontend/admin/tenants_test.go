package admin_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/satoken"
)

func TestATenantsCommandsLeaveRoomForANeighbour(t *testing.T) {
	e := newEnforcer(t)
	synctest.Test(t, func(t *testing.T) {
		running := make(chan struct{}, 100)
		handler := admin.TenantHandler(e, func(_ context.Context, token string, _ netip.Addr) (satoken.Tenant, error) {
			return satoken.Tenant{Namespace: token}, nil
		}, func(_ context.Context, namespace string) (*ruleset.Set, error) {
			if namespace == "busy" {
				running <- struct{}{}
				time.Sleep(time.Minute)
			}
			return &ruleset.Set{Namespace: namespace}, nil
		})
		call := func(namespace string) int {
			request, response := httptest.NewRequest(http.MethodPost, "/v1/rules", strings.NewReader("{}")), httptest.NewRecorder()
			request.Header = http.Header{"Content-Type": {"application/json"}, satoken.AdminHeader: {namespace}}
			handler.ServeHTTP(response, request)
			return response.Code
		}

		statuses := make(chan int)
		for range 20 {
			go func() { statuses <- call("busy") }()
		}
		synctest.Wait()
		start := time.Now()
		if status := call("quiet"); status != http.StatusOK || time.Since(start) > 0 || len(running) != 2 {
			t.Errorf("the neighbour got %d after %v, beside %d calls that run; want 200 at once, beside 2", status, time.Since(start), len(running))
		}
		counts := map[int]int{}
		for range 20 {
			counts[<-statuses]++
		}
		if counts[http.StatusOK] != 18 || counts[http.StatusTooManyRequests] != 2 {
			t.Errorf("the busy namespace got %v, want 18 served and 2 refused", counts)
		}
	})
}
