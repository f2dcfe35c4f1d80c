package deploy

import (
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestArgoCDHealth(t *testing.T) {
	text, err := os.ReadFile(testenv.Path("config", "argocd", "health.yaml"))
	testenv.Must(t, err)
	var patch struct{ Data map[string]string }
	testenv.Must(t, yaml.UnmarshalStrict(text, &patch))

	const (
		ready    = `{type = "` + v1alpha1.ConditionReady + `", status = "True", message = "enforced"}`
		notReady = `{type = "` + v1alpha1.ConditionReady + `", status = "False", message = "not yet"}`
		stalled  = `{type = "` + v1alpha1.ConditionStalled + `", status = "True", message = "bad regex"}`
		waiting  = "Progressing: Waiting for Weir's controller"
	)
	for status, want := range map[string]string{
		`nil`:                       waiting,
		`{observedGeneration = -1}`: waiting,
		`{observedGeneration = 2}`:  waiting,
		`{observedGeneration = 1, conditions = {` + ready + `}}`:                     waiting,
		`{observedGeneration = 1, conditions = {` + stalled + `}}`:                   waiting,
		`{observedGeneration = 2, conditions = {` + notReady + `}}`:                  "Progressing: not yet",
		`{observedGeneration = 2, conditions = {` + ready + `}}`:                     "Healthy: enforced",
		`{observedGeneration = 2, conditions = {` + notReady + `, ` + stalled + `}}`: "Degraded: bad regex",
		`{observedGeneration = 2, conditions = {` + stalled + `, ` + notReady + `}}`: "Degraded: bad regex",
	} {
		for _, kind := range []string{v1alpha1.RateLimitPolicyKind, v1alpha1.ClusterRateLimitPolicyKind} {
			script := patch.Data["resource.customizations.health."+v1alpha1.GroupVersion.Group+"_"+kind]
			if got := health(t, "obj = {metadata = {generation = 2}, status = "+status+"}\n"+script); got != want {
				t.Errorf("%s with the status %s: got %q, want %q", kind, status, got, want)
			}
		}
	}
}

// health runs a check in Argo CD's own interpreter, and as there, without the string library.
func health(t *testing.T, script string) string {
	t.Helper()
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	testenv.Must(t, state.DoString(script))
	result := state.Get(-1)
	return state.GetField(result, "status").String() + ": " + state.GetField(result, "message").String()
}
