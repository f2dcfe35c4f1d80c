package admin

import (
	"context"
	"unicode/utf8"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/body"
)

// Probe is a request that is only looked at.
type Probe struct {
	Request enforcer.Request `json:"request"`
	// Body is decoded, and of one of the ContentTypes. It stands in for the request's own.
	Body         []byte   `json:"body,omitempty"`
	ContentTypes []string `json:"contentTypes,omitempty"`
}

// MaxProbeBody leaves room for the rest of a Probe.
const MaxProbeBody = 32 << 10

func orderNamespace(o *enforcer.BanOrder) *string { return &o.Namespace }

const checkBans = "check the bans before you repeat it"

var (
	banCall   = Endpoint[enforcer.BanOrder, *enforcer.BanList]{Path: "/v1/ban", Namespace: orderNamespace, IfLost: checkBans}
	unbanCall = Endpoint[enforcer.BanOrder, *enforcer.BanList]{Path: "/v1/unban", Namespace: orderNamespace, IfLost: checkBans}
	bansCall  = Endpoint[enforcer.BanQuery, *enforcer.BanList]{Path: "/v1/bans", Namespace: func(q *enforcer.BanQuery) *string { return &q.Namespace }}
	probeCall = Endpoint[Probe, *enforcer.BanList]{Path: "/v1/bans/on", Namespace: func(p *Probe) *string { return &p.Request.Namespace }}
)

func (s *server) banRoutes(e *enforcer.Enforcer) {
	banCall.serve(s, e.Ban)
	unbanCall.serve(s, e.Unban)
	bansCall.serve(s, e.Bans)
	probeCall.serve(s, func(ctx context.Context, p Probe) (*enforcer.BanList, error) {
		if p.Request.Body = nil; p.Body != nil {
			p.Request.Body = body.New(p.Body, p.ContentTypes, nil, maxBodyBytes)
		}
		return e.BansOn(ctx, &p.Request)
	})
}

// Ban calls enforcer.Enforcer.Ban.
func (c Client) Ban(ctx context.Context, order enforcer.BanOrder) (*enforcer.BanList, error) {
	if !utf8.ValidString(order.Identity) {
		return nil, errOddIdentity
	}
	return banList(banCall.call(ctx, c, order))
}

// Unban calls enforcer.Enforcer.Unban.
func (c Client) Unban(ctx context.Context, order enforcer.BanOrder) (*enforcer.BanList, error) {
	if !utf8.ValidString(order.Identity) {
		return nil, errOddIdentity
	}
	return banList(unbanCall.call(ctx, c, order))
}

// Bans calls enforcer.Enforcer.Bans.
func (c Client) Bans(ctx context.Context, query enforcer.BanQuery) (*enforcer.BanList, error) {
	return banList(bansCall.call(ctx, c, query))
}

// BansOn calls enforcer.Enforcer.BansOn.
func (c Client) BansOn(ctx context.Context, probe Probe) (*enforcer.BanList, error) {
	probe.Request.Body = nil
	return banList(probeCall.call(ctx, c, probe))
}

func banList(list *enforcer.BanList, err error) (*enforcer.BanList, error) {
	if err == nil && (list == nil || list.Namespace == "") {
		return nil, errStranger
	}
	return list, err
}
