package extauthz

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weir-dev/weir/enforcer"
)

type httpRequest = authv3.AttributeContext_HttpRequest

func over(http *httpRequest) *authv3.AttributeContext {
	return &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: http}}
}

func peer(address string) *authv3.AttributeContext_Peer {
	return &authv3.AttributeContext_Peer{Address: &corev3.Address{Address: &corev3.Address_SocketAddress{
		SocketAddress: &corev3.SocketAddress{Address: address, PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: 4711}},
	}}}
}

func routeMetadata(key string, resource map[string]any) *authv3.AttributeContext {
	metadata, _ := structpb.NewStruct(map[string]any{"resources": []any{resource}})
	return &authv3.AttributeContext{RouteMetadataContext: &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{key: metadata}}}
}

func dynamicMetadata(namespace string, values map[string]any) *authv3.AttributeContext {
	metadata, _ := structpb.NewStruct(values)
	return &authv3.AttributeContext{MetadataContext: &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{namespace: metadata}}}
}

func fields(pairs ...string) (list []enforcer.Field) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, enforcer.Field{Name: pair[0], Value: pair[1]})
	}
	return list
}

var requests = map[string]struct {
	attributes *authv3.AttributeContext
	want       enforcer.Request
}{
	"empty": {},
	"request line": {
		over(&httpRequest{Id: "7", Method: "POST", Host: "forum.example", Path: "/posts?a=1", Scheme: "https", Body: "text"}),
		enforcer.Request{Method: "POST", Host: "forum.example", Path: "/posts?a=1"},
	},
	"a TCP connection, from its source": {
		&authv3.AttributeContext{Source: peer("203.0.113.5"), Destination: peer("10.0.0.1")},
		enforcer.Request{IP: netip.MustParseAddr("203.0.113.5")},
	},
	"a Unix socket has no address": {
		attributes: &authv3.AttributeContext{Source: &authv3.AttributeContext_Peer{
			Address: &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: "/run/envoy"}}},
		}},
	},
	"context extensions": {
		&authv3.AttributeContext{ContextExtensions: map[string]string{"namespace": "forum", "route": "post", "tier": "gold"}},
		enforcer.Request{Namespace: "forum", Route: "post", Attributes: fields("tier", "gold")},
	},
	"Envoy Gateway's route, whatever its annotations say": {
		routeMetadata("envoy-gateway", map[string]any{
			"kind": "HTTPRoute", "namespace": "shop", "name": "front", "sectionName": "pay", "annotations": map[string]any{"namespace": "bank"},
		}),
		enforcer.Request{GatewayRoute: enforcer.RouteRef{Kind: "HTTPRoute", Namespace: "shop", Name: "front", RuleName: "pay"}},
	},
	"metadata of another kind":    {attributes: routeMetadata("envoy-gateway", map[string]any{"kind": "Gateway", "namespace": "shop", "name": "edge"})},
	"metadata of another gateway": {attributes: routeMetadata("istio", map[string]any{"kind": "HTTPRoute", "namespace": "shop", "name": "front"})},
	"dynamic metadata": {
		dynamicMetadata("weir.dev", map[string]any{
			"a": "gold", "b": 25e6, "c": 0.5, "d": 1e300, "e": true, "f": nil, "g": []any{"x", 0, []any{"deep"}}, "h": map[string]any{"i": "j"},
			"namespace": "bank", strings.Repeat("z", 129): "no policy can name this",
		}),
		enforcer.Request{Attributes: fields("a", "gold", "b", "25000000", "c", "0.5", "d", "1e+300", "e", "true", "g", "x", "g", "0", "h.i", "j", "namespace", "bank")},
	},
	"an authorization server's metadata": {
		dynamicMetadata("envoy.filters.http.ext_authz", map[string]any{"plan": "pro"}), enforcer.Request{Attributes: fields("authz.plan", "pro")},
	},
	"the metadata of other filters": {attributes: dynamicMetadata("envoy.filters.http.header_to_metadata", map[string]any{"plan": "pro"})},
	"joined headers come apart": {
		over(&httpRequest{Headers: map[string]string{
			":authority": "forum.example", ":path": "/", "authorization": "Bearer a.b.c,junk", "cookie": "a=1; b=2,c=3",
			"user-agent": "Mozilla (KHTML, like Gecko)", "x-key": "k,, junk,",
		}}),
		enforcer.Request{Headers: fields(
			"host", "forum.example", "authorization", "Bearer a.b.c", "authorization", "junk", "cookie", "a=1; b=2", "cookie", "c=3",
			"user-agent", "Mozilla (KHTML, like Gecko)", "x-key", "k", "x-key", "junk",
		)},
	},
	"raw headers stay whole": {
		over(&httpRequest{HeaderMap: &corev3.HeaderMap{Headers: []*corev3.HeaderValue{
			{Key: ":method", RawValue: []byte("GET")}, {Key: "x-key", RawValue: []byte("a,b")}, {Key: "x-key", RawValue: []byte("\xff")},
		}}}),
		enforcer.Request{Headers: fields("x-key", "a,b", "x-key", "\xff")},
	},
}

func marshal(t testing.TB, attributes *authv3.AttributeContext) []byte {
	t.Helper()
	b, err := proto.MarshalOptions{Deterministic: true}.Marshal(&authv3.CheckRequest{Attributes: attributes})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestDecode(t *testing.T) {
	for name, test := range requests {
		t.Run(name, func(t *testing.T) {
			var got enforcer.Request
			if err := decode(marshal(t, test.attributes), &got); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, test.want)
			}
		})
	}
}

func TestAContextExtensionNamesTheGateway(t *testing.T) {
	r := enforcer.Request{Attributes: fields("gateway", "any text", "weir.gateway", "infra/edge:443")}
	if err := nameGateway(&r); err != nil || r.Gateway != (enforcer.GatewayRef{Namespace: "infra", Name: "edge", Port: 443}) {
		t.Errorf("got %+v, %v", r.Gateway, err)
	}
	if nameGateway(&enforcer.Request{Attributes: fields("weir.gateway", "edge")}) == nil {
		t.Error("a Gateway with no namespace was accepted")
	}
}

// FuzzDecode checks that decode accepts whatever Envoy's own types do, and reads the same request line.
func FuzzDecode(f *testing.F) {
	for _, test := range requests {
		message := marshal(f, test.attributes)
		f.Add(message)
		f.Add(message[:len(message)/2])
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var got enforcer.Request
		err := decode(message, &got)
		var parsed authv3.CheckRequest
		if proto.Unmarshal(message, &parsed) != nil {
			return
		}
		want := parsed.GetAttributes().GetRequest().GetHttp()
		if err != nil || got.Method != want.GetMethod() || got.Host != want.GetHost() || got.Path != want.GetPath() {
			t.Errorf("got %+v, %v\nwant %v", got, err, want)
		}
	})
}

func TestResponse(t *testing.T) {
	options := func(pairs ...string) (list []*corev3.HeaderValueOption) {
		for _, f := range fields(pairs...) {
			list = append(list, &corev3.HeaderValueOption{
				Header: &corev3.HeaderValue{Key: f.Name, Value: f.Value}, AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
			})
		}
		return list
	}
	denial := enforcer.Decision{Reason: enforcer.Unavailable, Message: strings.Repeat("long ", 4000), RetryAfter: time.Second}
	contentType, body := denial.Body()

	for name, test := range map[string]struct {
		decision enforcer.Decision
		want     *authv3.CheckResponse
	}{
		"allowed": {
			enforcer.Decision{Reason: enforcer.WithinLimits, Limits: []enforcer.LimitStatus{{Limit: 5, Remaining: 4, Reset: time.Minute}}},
			&authv3.CheckResponse{
				Status: status.New(codes.OK, "").Proto(),
				HttpResponse: &authv3.CheckResponse_OkResponse{OkResponse: &authv3.OkHttpResponse{
					ResponseHeadersToAdd: options("X-RateLimit-Limit", "5", "X-RateLimit-Remaining", "4", "X-RateLimit-Reset", "60"),
				}},
			},
		},
		"with a receipt": {
			enforcer.Decision{Reason: enforcer.WithinLimits, Receipt: "r"},
			&authv3.CheckResponse{
				Status:       status.New(codes.OK, "").Proto(),
				HttpResponse: &authv3.CheckResponse_OkResponse{OkResponse: &authv3.OkHttpResponse{Headers: options("X-Weir-Receipt", "r")}},
			},
		},
		"refused": {
			denial,
			&authv3.CheckResponse{
				Status: status.New(codes.PermissionDenied, "").Proto(),
				HttpResponse: &authv3.CheckResponse_DeniedResponse{DeniedResponse: &authv3.DeniedHttpResponse{
					Status:  &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable},
					Headers: options("Retry-After", "1", "Content-Type", contentType),
					Body:    string(body),
				}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got authv3.CheckResponse
			if err := proto.Unmarshal(appendResponse(nil, &test.decision, call{}), &got); err != nil || !proto.Equal(&got, test.want) {
				t.Errorf("got %.500v, %v\nwant %.500v", &got, err, test.want)
			}
		})
	}
}
