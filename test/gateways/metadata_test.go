package gateways

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

// authentication is two filters to go before Weir's. One verifies a token, and one looks a key's plan up.
const authentication = `- name: envoy.filters.http.jwt_authn
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                      providers:
                        id:
                          issuer: https://id.example
                          payload_in_metadata: id
                          local_jwks: {inline_string: '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "%s"}]}'}
                      rules:
                        - match: {prefix: /}
                          requires: {requires_any: {requirements: [{provider_name: id}, {allow_missing_or_failed: {}}]}}
                  - name: envoy.filters.http.lua
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          function envoy_on_request(request)
                            if request:headers():get("x-key") == "gold" then
                              request:streamInfo():dynamicMetadata():set("weir.dev", "quota", 2000000)
                            end
                          end
                  - name: weir
`

func TestAnAuthenticationFilterSuppliesThePlan(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Must(t, err)
	_, stranger, err := ed25519.GenerateKey(nil)
	testenv.Must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	bearer := func(key ed25519.PrivateKey, claims string) string {
		signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(`{"iss":"https://id.example",`+claims+`}`))
		return "Authorization: Bearer " + signed + "." + encode(ed25519.Sign(key, []byte(signed)))
	}
	policies := policy("tokens", `routes: [{path: /tokens}], identity: [{attribute: jwt.id.sub}], `+
		`limits: [{name: l, algorithm: SlidingLog, rate: 9/d, countFrom: {attribute: jwt.id.plan.quota}}]`) + "\n---\n" +
		policy("keys", "routes: [{path: /keys}], limits: [{name: l, algorithm: SlidingWindow, rate: 9/d, countFrom: {attribute: quota}}]")

	for _, name := range []string{extProc, extAuthz} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, policies)
			s.serve(testenv.Example{Name: name, Edits: []string{
				"- name: weir\n                    typed_config", fmt.Sprintf(authentication, encode(public)) + "                    typed_config",
			}})
			limit := func(want, line string, headers ...string) {
				t.Helper()
				s.expectHeader(s.expect(200, line, headers...), "X-RateLimit-Limit", want)
			}
			ann := bearer(private, `"sub":"ann","plan":{"quota":1}`)
			limit("1", "GET /tokens", ann)
			s.expect(429, "GET /tokens", ann)
			limit("1", "GET /tokens", bearer(private, `"sub":"bob","plan":{"quota":1}`))
			limit("2", "GET /tokens", bearer(private, `"sub":"ann","plan":{"quota":2}`))
			s.expect(400, "GET /tokens", bearer(private, `"sub":"ann","plan":{"quota":2.5}`))
			limit("2000000", "GET /keys", "X-Key: gold")

			// Nothing that a client writes itself becomes an attribute.
			limit("9", "GET /tokens", bearer(stranger, `"sub":"ann","plan":{"quota":500}`))
			limit("9", "GET /tokens?jwt.id.plan.quota=500", "jwt.id.plan.quota: 500")
			limit("9", "GET /keys?quota=500", bearer(private, `"quota":500`), "quota: 500", "weir.dev: quota=500", "X-Weir-Attribute-Quota: 500")
		})
	}
}
