package admin

import (
	"context"

	"github.com/weir-dev/weir/enforcer"
)

var (
	topCall      = Endpoint[enforcer.TopQuery, *enforcer.Top]{Path: "/v1/top", Namespace: func(q *enforcer.TopQuery) *string { return &q.Namespace }}
	allUsageCall = Endpoint[enforcer.UsageQuery, *enforcer.UsagePage]{Path: "/v1/usage/all", Namespace: func(q *enforcer.UsageQuery) *string { return &q.Namespace }}
)

// Top calls enforcer.Enforcer.Top.
func (c Client) Top(ctx context.Context, q enforcer.TopQuery) (*enforcer.Top, error) {
	top, err := topCall.call(ctx, c, q)
	if err == nil && (top == nil || top.Enforcers == 0) {
		return nil, errStranger
	}
	return top, err
}

// AllUsage calls enforcer.Enforcer.AllUsage.
func (c Client) AllUsage(ctx context.Context, q enforcer.UsageQuery) (*enforcer.UsagePage, error) {
	page, err := allUsageCall.call(ctx, c, q)
	if err == nil && (page == nil || page.Policy != q.Policy) {
		return nil, errStranger
	}
	return page, err
}
