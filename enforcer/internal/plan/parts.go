package plan

import (
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// appendPart appends the request's host, each reading of its path, or each method that an app may take it for.
func (v *View) appendPart(values []string, part v1alpha1.RequestPart) []string {
	switch part {
	case v1alpha1.PartHost:
		v.budget.Spend(len(v.Host))
		return append(values, v.NormalHost())
	case v1alpha1.PartMethod:
		for _, method := range v.methods() {
			v.budget.Spend(4 + len(method))
			values = append(values, strings.ToUpper(method))
		}
	case v1alpha1.PartPath:
		paths := v.Readings().Paths
		v.budget.Spend(len(paths) * (len(paths) + ruleset.ScanSteps(v.Path)))
		for i := range paths {
			if p := &paths[i]; !isCutShort(p) && !slices.Contains(values, p.Text) {
				values = append(values, p.Text)
			}
		}
	}
	return values
}
