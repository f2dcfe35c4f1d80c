//go:build e2e

// Package e2e installs Weir on a cluster with real pods, and uses it. Run it with `make e2e`.
package e2e

import (
	"flag"
	"slices"
	"testing"
)

var (
	kubeContext = flag.String("context", "", "kube context of a cluster without Weir; the current one is never assumed")
	image       = flag.String("image", "", "Weir's image, as REPOSITORY:TAG")
	kubeRouter  = flag.Bool("kube-router", false, "enforce NetworkPolicies in this process's network namespace; only for hack/with-cluster.sh")
)

// A step leaves the cluster in working order for the next.
type step struct {
	name string
	run  func(*testing.T, *cluster)
}

// onEveryInstall holds what depends on the manifests.
var onEveryInstall = []step{
	{"a tenant applies the samples", tenantAppliesSamples},
	{"limits are exact through the Service", limitsAreExact},
	{"an app decides for its own namespace alone", appDecidesForItsOwnNamespace},
	{"the roles grant enough", nothingWasForbidden},
}

func TestLifeOfAnInstall(t *testing.T) {
	c := connect(t)
	steps := slices.Concat(
		[]step{{"install by Helm", installByHelm}},
		onEveryInstall,
		[]step{
			{"the roles grant no more", rolesAreNarrow},
			{"an administrator lifts a ban", administratorLiftsABan},
			{"a tenant raises its default and meets the ceiling", tenantRaisesItsDefault},
			{"a tenant finds, bans and frees an offender", tenantHandlesAnIncident},
			{"a limit follows a route through Traefik", limitFollowsARoute},
			{"a tenant spends a quota", spendQuota},
			{"enforcers restart under load", enforcersRestart},
			{"the controller is killed under load", controllerIsKilled},
			{"an upgrade restarts Redis", upgradeRestartsRedis},
			{"the quota outlives Redis's pod", quotaIsStillSpent},
			{"the ban outlives the enforcers and Redis's pod", banIsStillInForce},
			{"a sidecar limits its app", sidecarLimitsItsApp},
			{"uninstall by Helm", uninstallByHelm},
			{"install by kustomize", installByKustomize},
			{"the quota outlives the install", quotaIsStillSpent},
			{"the ban outlives the install", banIsStillInForce},
		},
		onEveryInstall,
		[]step{
			// This comes late because a plugin takes a moment to admit a new pod, which would fail the steps under load.
			{"the NetworkPolicies block", networkPoliciesBlock},
			{"uninstall by kustomize", uninstallByKustomize},
		},
	)
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, c) }) {
			c.describe(t)
			return
		}
	}
}
