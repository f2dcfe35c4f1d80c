package handoff

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
)

const (
	// EnforcerLabel is on every enforcer's Lease.
	EnforcerLabel = "weir.dev/enforcer"
	// ReportAnnotation holds the enforcer's Report.
	ReportAnnotation = "weir.dev/report"

	// maxRefused keeps a Lease small however many rule sets are unreadable.
	maxRefused = 32
)

// Report is what an enforcer says about itself.
type Report struct {
	// Namespace is the only one that it serves, or empty for all.
	Namespace string `json:"namespace,omitempty"`
	// Fingerprint stands for its identity key and key prefix. It is empty if the enforcer counts in memory, or is too old to say.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Applied is how far it has followed the ConfigMaps.
	Applied Version `json:"applied"`
	// Refused holds the exceptions: namespaces whose newest set it could not
	// use, each with the version of the one still in force, or 0 for none.
	Refused map[string]Version `json:"refused,omitempty"`
	// Stopping is true once it has been told to stop. It still answers until its Lease is gone.
	Stopping bool `json:"stopping,omitempty"`
}

// AppliedIn returns how far the enforcer has followed one namespace's rule set.
func (r Report) AppliedIn(namespace string) Version {
	if version, refused := r.Refused[namespace]; refused {
		return version
	}
	return r.Applied
}

// Annotation encodes the report. If there are too many refusals to list, it
// claims less for every namespace, and so still claims too much for none.
func (r Report) Annotation() string {
	if len(r.Refused) > maxRefused {
		oldestFirst := slices.SortedFunc(maps.Keys(r.Refused), func(a, b string) int {
			return cmp.Or(cmp.Compare(r.Refused[a], r.Refused[b]), cmp.Compare(a, b))
		})
		r.Applied = min(r.Applied, r.Refused[oldestFirst[maxRefused]])
		r.Refused = maps.Clone(r.Refused)
		for _, namespace := range oldestFirst[maxRefused:] {
			delete(r.Refused, namespace)
		}
	}
	text, _ := json.Marshal(r) // Strings and integers always encode.
	return string(text)
}

// ReadReport decodes a Lease's report.
func ReadReport(lease *coordinationv1.Lease) (Report, error) {
	var report Report
	err := json.Unmarshal([]byte(lease.Annotations[ReportAnnotation]), &report)
	return report, err
}
