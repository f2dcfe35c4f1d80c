//go:build !quick

package satoken

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/weir-dev/weir/internal/hold"
	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

var peer = netip.MustParseAddr("192.0.2.1")

// rig is a started Verifier whose clock the test moves, and whose calls to the API server it counts.
type rig struct {
	*Verifier
	t        *testing.T
	ahead    atomic.Int64
	apiCalls atomic.Int64
	next     http.RoundTripper
}

func start(t *testing.T, user kubeenv.User) *rig {
	r, config := &rig{t: t}, rest.CopyConfig(user.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		r.next = next
		return r
	})
	var err error
	r.Verifier, err = New(config, Options{
		Logger: slog.New(slog.DiscardHandler),
		Clock:  func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
	})
	testenv.Must(t, err)
	now := make(chan struct{})
	close(now)
	<-r.Start(t.Context(), now)
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	r.apiCalls.Add(1)
	return r.next.RoundTrip(request)
}

func (r *rig) accepts(token string) error {
	namespace, err := r.Namespace(r.t.Context(), token, peer)
	if err == nil && namespace != "shop" {
		return fmt.Errorf("the namespace is %q, want shop", namespace)
	}
	return err
}

func (r *rig) refuses(token, cause string) error {
	if namespace, err := r.Namespace(r.t.Context(), token, peer); err == nil || !strings.Contains(err.Error(), cause) {
		return fmt.Errorf("got %q and %v, want an error with %q", namespace, err, cause) //nolint:errorlint // The error may be nil.
	}
	return nil
}

type largeCall struct{ hold.Caller }

func (largeCall) Large() bool { return true }

// forge signs the claims of a real token, after an edit, with a key that is not the cluster's.
func forge(t *testing.T, token string, method jwt.SigningMethod, key any, edit func(jwt.MapClaims)) string {
	claims := jwt.MapClaims{}
	original, _, err := jwt.NewParser().ParseUnverified(token, claims)
	testenv.Must(t, err)
	edit(claims)
	forged := jwt.NewWithClaims(method, claims)
	forged.Header["kid"] = original.Header["kid"]
	text, err := forged.SignedString(key)
	testenv.Must(t, err)
	return text
}

func TestTokensOfARealAPIServer(t *testing.T) {
	api := kubeenv.Start(t)
	for _, args := range []string{"create namespace shop", "create serviceaccount default -n shop"} {
		_, err := api.Kubectl(t, "", strings.Fields(args)...)
		testenv.Must(t, err)
	}
	good := api.Token(t, "shop", "--audience=weir")
	otherKey := testenv.NewCA(t)
	forged := func(claim string, value string) string {
		return forge(t, good, jwt.SigningMethodES256, otherKey.TLS.PrivateKey, func(c jwt.MapClaims) { c[claim] = value })
	}

	t.Run("each refusal says why", func(t *testing.T) {
		r := start(t, api.User)
		testenv.Must(t, r.accepts(good))
		testenv.Must(t, r.accepts(api.Token(t, "shop", "--audience=vault", "--audience=weir")))
		for _, test := range []struct{ token, cause string }{
			{"junk", "not a JWT"},
			{forge(t, good, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, func(jwt.MapClaims) {}), "not a JWT"},
			{forge(t, good, jwt.SigningMethodHS256, []byte("secret"), func(jwt.MapClaims) {}), "not a JWT"},
			{forged("jti", "1"), "not signed with any"},
			{forged("iss", "https://other.example"), `"https://other.example", is not trusted`},
			{forged("iss", "kubernetes/serviceaccount"), "legacy"},
			{api.Token(t, "shop", "--audience=weir-admin"), `audience is ["weir-admin"]`},
			{api.Token(t, "shop"), `audience is ["https://`},
		} {
			testenv.Must(t, r.refuses(test.token, test.cause))
		}

		lasting := api.Token(t, "shop", "--audience=weir", "--duration=8760h")
		r.ahead.Store(int64(47 * time.Hour))
		testenv.Must(t, r.refuses(good, "expired"))
		testenv.Must(t, r.accepts(lasting))
		r.ahead.Store(int64(49 * time.Hour))
		testenv.Must(t, r.refuses(lasting, "over 48 hours ago"))
		r.ahead.Store(int64(-time.Hour))
		testenv.Must(t, r.refuses(good, "not valid yet"))
	})

	t.Run("a tenant's token names its user, and soon goes stale", func(t *testing.T) {
		r, token := start(t, api.User), api.Token(t, "shop", "--audience=weir-admin", "--audience=weir-admin:edna", "--duration=8760h")
		if tenant, err := r.Tenant(t.Context(), token, peer); err != nil || tenant.Namespace != "shop" || tenant.User != "edna" || tenant.TokenID == "" {
			t.Errorf("got %+v, %v", tenant, err)
		}
		r.ahead.Store(int64(AdminLifetime + time.Second))
		if _, err := r.Tenant(t.Context(), token, peer); !errors.Is(err, errStale) {
			t.Errorf("got %v, want %v", err, errStale)
		}
	})

	t.Run("junk costs few API calls, and a known token no check", func(t *testing.T) {
		began, r := time.Now(), start(t, api.User)
		for i := range 300 {
			testenv.Must(t, r.refuses(forged("jti", fmt.Sprint(i)), "not signed"))
			testenv.Must(t, r.accepts(good))
		}
		if calls, most := r.apiCalls.Load(), 2+int64(time.Since(began)/(4*time.Second)); calls > most {
			t.Errorf("%d calls to the API server, want at most %d", calls, most)
		}

		r.checks = rate.NewLimiter(rate.Every(time.Hour), 10)
		for _, token := range []string{good, "junk 1", "junk 2", "junk 2", good} {
			_ = r.accepts(token)
		}
		if left := int(r.checks.Tokens()); left != 8 {
			t.Errorf("%d checks were counted, want one for each of the 2 new tokens", 10-left)
		}
	})

	t.Run("a flood fills only its own queue", func(t *testing.T) {
		r, other := start(t, api.User), peer
		for r.queue(other) == r.queue(peer) {
			other = other.Next()
		}
		for range queueLength {
			r.queue(peer) <- struct{}{}
		}
		r.checks = rate.NewLimiter(rate.Every(time.Hour), 1)
		r.checks.Allow()
		testenv.Must(t, r.refuses(good, "too many new tokens"))
		large := context.WithValue(t.Context(), hold.CallerKey{}, largeCall{})
		if _, err := r.Namespace(large, good, other); !errors.Is(err, ErrUnavailable) {
			t.Errorf("a large call got %v, want ErrUnavailable with no wait", err)
		}

		r.checks.SetLimit(10)
		_, err := r.Namespace(t.Context(), good, other)
		testenv.Must(t, err)
		testenv.Must(t, r.accepts(good))
	})

	t.Run("the keys come once the enforcer may read them", func(t *testing.T) {
		r := start(t, api.As(t, "enforcer"))
		if err := r.accepts(good); !errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable", err)
		}
		_, err := api.Kubectl(t, "", "create", "clusterrolebinding", "keys", "--clusterrole=system:service-account-issuer-discovery", "--user=enforcer")
		testenv.Must(t, err)
		testenv.Eventually(t, func() error { return r.accepts(good) })
	})

	t.Run("an outage, a new key and a new issuer", func(t *testing.T) {
		r, unseen := start(t, api.User), api.Token(t, "shop", "--audience=weir")
		api.Kill()
		if r.discover(t.Context()) == nil {
			t.Fatal("the API server still answers")
		}
		testenv.Must(t, r.accepts(unseen))

		api.Command.Args = append(
			slices.DeleteFunc(api.Command.Args, func(arg string) bool {
				return strings.Contains(arg, "key-file") && strings.HasPrefix(arg, "--service-account")
			}),
			"--service-account-key-file="+otherKey.KeyFile, "--service-account-signing-key-file="+otherKey.KeyFile)
		api.Restart()
		rotated := api.Token(t, "shop", "--audience=weir")
		testenv.Eventually(t, func() error { return r.accepts(rotated) })
		testenv.Must(t, r.refuses(unseen, "not signed"))

		api.Command.Args = append([]string{"--service-account-issuer=https://new.example"}, api.Command.Args...)
		api.Restart()
		testenv.Eventually(t, func() error { return r.discover(t.Context()) })
		testenv.Must(t, r.accepts(api.Token(t, "shop", "--audience=weir")))
		testenv.Must(t, r.accepts(rotated))
	})
}
