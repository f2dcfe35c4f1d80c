package kubeenv_test

import (
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

func TestAPIServerEnforcesRBACAndKeepsObjectsOverARestart(t *testing.T) {
	server := kubeenv.Start(t)
	_, err := server.Kubectl(t, "", "create", "namespace", "forum")
	testenv.Must(t, err)

	server.Restart()
	_, err = server.Kubectl(t, "", "get", "namespace", "forum")
	testenv.Must(t, err)
	_, err = server.As(t, "stranger").Kubectl(t, "", "get", "namespace", "forum")
	if err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("a stranger got %v, want Forbidden", err)
	}
}
