package remote

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

// RouteTable returns the published sets that have Gateways or routes. readable is false if the user may not list them.
func (c *Cluster) RouteTable(ctx context.Context) (sets []*ruleset.Set, readable bool, err error) {
	list, err := c.core.ConfigMaps(c.system).List(ctx, metav1.ListOptions{LabelSelector: handoff.RuleSetLabel})
	if apierrors.IsForbidden(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	for i := range list.Items {
		if set, err := handoff.ReadSet(&list.Items[i]); err == nil && len(set.Gateways)+len(set.Routes) > 0 {
			sets = append(sets, set)
		}
	}
	return sets, true, nil
}
