package testenv

import (
	"os"
	"slices"
	"strings"
)

// Envoy is a running Envoy.
type Envoy struct {
	*Process
	// AdminAddr serves its statistics and its configuration.
	AdminAddr string
}

// StartEnvoy runs Envoy with a bootstrap configuration in YAML or JSON, and returns once its listeners take connections.
// The configuration must listen on addresses from FreeAddr. Its admin listener is moved to one.
func StartEnvoy(t T, config string) *Envoy {
	t.Helper()
	e := &Envoy{AdminAddr: FreeAddr(t)}
	e.Process = Start(t, Command{
		Path: Program(t, "envoy"),
		Args: []string{
			"--config-path", WriteFile(t, "envoy.yaml", config), "--concurrency", "1", "--disable-hot-restart", "--log-level", "warn",
			"--config-yaml", "admin: {address: {socket_address: {address: 127.0.0.1, port_value: " + Port(e.AdminAddr) + "}}}",
		},
		Ready: Serving("http://" + e.AdminAddr + "/ready"),
	})
	return e
}

// StartEnvoyExample runs a file of examples/envoy between an enforcer's gRPC listener and an app, and returns where it listens.
// The edits are pairs of old and new text, for a test of a change that users make.
func StartEnvoyExample(t T, file, enforcer, app string, edits ...string) (e *Envoy, addr string) {
	t.Helper()
	content, err := os.ReadFile(Path("examples", "envoy", file))
	Must(t, err)
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(string(content), edit[0]) {
			t.Fatalf("%s has no %q", file, edit[0])
		}
	}
	addr = FreeAddr(t)
	ports := []string{"port_value: 8088", "port_value: " + Port(addr), "port_value: 8081", "port_value: " + Port(enforcer), "port_value: 3000", "port_value: " + Port(app)}
	return StartEnvoy(t, strings.NewReplacer(slices.Concat(edits, ports)...).Replace(string(content))), addr
}

// PatientExtProc edits ext-proc.yaml so that Envoy does not fail open on a busy machine.
var PatientExtProc = []string{"message_timeout: 2s", "message_timeout: 60s", "connect_timeout: 0.25s", "connect_timeout: 60s"}
