// Package forwardauth is the front end for gateways that ask over HTTP before
// they proxy: /v1/auth/{nginx,traefik,caddy}[/NAMESPACE]. In place of a namespace,
// /gateway/NAMESPACE/NAME names a Gateway of Gateway API.
//
// Each gateway passes on the client's headers, and overwrites only its own
// few. So the URL's path picks the gateway, and only that gateway's headers
// are believed. The query is ignored, because Caddy leaves the client's there.
//
// A receipt goes in a header of the answer. No gateway shows an allowing
// answer's headers to its client unless its configuration names them.
package forwardauth

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/fastanswer"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

// Prefix begins the path of every call.
const Prefix = "/v1/auth/"

// The headers from which nginx's configuration rebuilds a refusal.
const (
	headerStatus = "X-Weir-Status"
	headerReason = "X-Weir-Reason"
)

// dialect is how one gateway describes a request, and what it can be told.
type dialect struct {
	// The headers that the gateway sets. The peer is the last item of its header.
	method, host, uri, peer string
	// only403 is for a gateway that takes any other refusal for an error.
	only403 bool
	// failsClosed is for a gateway that refuses a request when its call times out, so that a client cannot escape a delay.
	failsClosed bool
	// omitsPeer is for a gateway that removes its peer and host headers when its client is on a Unix socket.
	omitsPeer bool
	isTraefik bool
}

var dialects = map[string]*dialect{
	"nginx":   {method: "X-Original-Method", host: "X-Original-Host", uri: "X-Original-URI", peer: "X-Real-IP", only403: true},
	"traefik": {method: "X-Forwarded-Method", host: "X-Forwarded-Host", uri: "X-Forwarded-Uri", peer: "X-Forwarded-For", failsClosed: true, isTraefik: true},
	"caddy":   {method: "X-Forwarded-Method", host: "X-Forwarded-Host", uri: "X-Forwarded-Uri", peer: "X-Forwarded-For", omitsPeer: true},
}

// Handler answers gateways.
type Handler struct {
	Enforcer *enforcer.Enforcer
	// Timeout bounds a call from a gateway that may fail open, whose own timeout
	// must be longer. It is not read from the call, where a client could forge it.
	Timeout time.Duration
	// ClosedTimeout bounds a call from a gateway that always fails closed.
	ClosedTimeout time.Duration
}

// Serve answers one call. Route is its path after Prefix.
func (h *Handler) Serve(ctx context.Context, call *fasthttp.RequestCtx, route string) {
	name, namespace, _ := strings.Cut(route, "/")
	gateway := dialects[name]
	var through enforcer.GatewayRef
	if text, ok := strings.CutPrefix(namespace, "gateway/"); ok {
		if through, _ = enforcer.ParseGateway(text); through.Name != "" {
			namespace = ""
		}
	}
	if gateway == nil || strings.Contains(namespace, "/") {
		call.Error("want "+Prefix+"{nginx,traefik,caddy}[/NAMESPACE], or /gateway/NAMESPACE/NAME[/LISTENER] in place of /NAMESPACE\n", fasthttp.StatusNotFound)
		return
	}
	d := h.decide(ctx, call, gateway, namespace, through)
	gateway.write(&call.Response, &d)
}

func (h *Handler) decide(ctx context.Context, call *fasthttp.RequestCtx, gateway *dialect, namespace string, through enforcer.GatewayRef) enforcer.Decision {
	request := translate.NewRequest()
	defer translate.Release(request)
	request.Namespace, request.Gateway, request.ByTraefik = namespace, through, gateway.isTraefik
	// The raw block keeps the repeats that fasthttp folds, and takes one copy.
	if err := gateway.read(string(call.Request.Header.RawHeaders()), request); err != nil {
		return translate.BadRequest(err)
	}
	timeout := h.Timeout
	if gateway.failsClosed {
		timeout = h.ClosedTimeout
	}
	return h.Enforcer.Decide(translate.AnswerBy(ctx, call.Time().Add(timeout)), request)
}

// read fills r from a block of header lines. Where one of the gateway's own
// headers repeats, the last counts: a gateway that appends writes last.
func (g *dialect) read(block string, r *enforcer.Request) error {
	var peer, callHost string
	for line := range strings.Lines(block) {
		name, value, ok := strings.Cut(line, ":")
		value = strings.Trim(value, " \t\r\n")
		switch {
		case !ok:
			continue
		case is(name, "Host"):
			callHost = value
			continue
		case is(name, g.method):
			r.Method = value
		case is(name, g.host):
			r.Host = value
		case is(name, g.uri):
			r.Path = value
		case is(name, g.peer):
			peer = value
		}
		r.Headers = append(r.Headers, enforcer.Field{Name: name, Value: value})
	}
	if r.Method == "" || r.Path == "" || peer == "" && !g.omitsPeer {
		return fmt.Errorf("the gateway must set %s, %s and %s", g.method, g.uri, g.peer)
	}
	if peer == "" && r.Host == "" {
		// Caddy leaves the client's Host on the call.
		r.Host = callHost
	}
	r.Headers = append(r.Headers, enforcer.Field{Name: "Host", Value: r.Host})
	r.IP = translate.Peer(strings.TrimSpace(peer[strings.LastIndexByte(peer, ',')+1:]))
	return translate.CheckReceiptSpelling(r.Headers)
}

func is(name, header string) bool {
	return len(name) == len(header) && strings.EqualFold(name, header)
}

func (g *dialect) write(response *fasthttp.Response, d *enforcer.Decision) {
	fastanswer.SetHead(response, d)
	switch {
	case d.Allowed():
		if d.Receipt != "" {
			response.Header.Set(enforcer.HeaderReceipt, d.Receipt)
		}
	case g.only403:
		// nginx never shows this answer's body, and would close the connection over one.
		response.Header.Set(headerStatus, strconv.Itoa(d.StatusCode()))
		response.Header.Set(headerReason, string(d.Reason))
		response.SetStatusCode(fasthttp.StatusForbidden)
	default:
		contentType, body := d.Body()
		response.Header.SetContentType(contentType)
		response.SetBody(body)
	}
}
