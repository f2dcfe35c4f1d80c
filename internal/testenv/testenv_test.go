package testenv_test

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

func TestRestartEmptiesEachFlavor(t *testing.T) {
	for _, flavor := range []testenv.Flavor{testenv.Redis8, testenv.Redis7, testenv.Valkey} {
		t.Run(string(flavor), func(t *testing.T) {
			server := flavor.Start(t)
			testenv.Must(t, server.Client.Set(t.Context(), "key", 1, 0).Err())
			server.Freeze()
			server.Restart()
			if keys, err := server.Client.DBSize(t.Context()).Result(); keys != 0 || err != nil {
				t.Errorf("after a restart: %d keys, %v", keys, err)
			}
		})
	}
}

func TestAServerEndsWithAKilledTestBinary(t *testing.T) {
	const variable = "TESTENV_DOOMED_ADDR"
	if addr := os.Getenv(variable); addr != "" {
		testenv.Start(t, testenv.Command{
			Path:  testenv.Program(t, "redis-server"),
			Args:  []string{"--bind", "127.0.0.1", "--port", testenv.Port(addr)},
			Ready: testenv.Listening(addr),
		}).Freeze()
		testenv.Must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}

	addr := testenv.FreeAddr(t)
	doomed := exec.Command(os.Args[0], "-test.run="+t.Name())
	doomed.Env = append(os.Environ(), variable+"="+addr, "TMPDIR="+t.TempDir())
	if out, _ := doomed.CombinedOutput(); doomed.ProcessState.String() != "signal: killed" {
		t.Fatalf("the inner test ended with %v:\n%s", doomed.ProcessState, out)
	}
	testenv.Eventually(t, func() error {
		if testenv.Listening(addr)() == nil {
			return errors.New("the server is listening")
		}
		return nil
	})
}

func TestReplicasTakeOver(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (primary, replica *testenv.Redis){
		"cluster": func(t *testing.T) (primary, replica *testenv.Redis) {
			cluster := testenv.StartReplicatedCluster(t)
			return cluster.Primaries[2], cluster.Replicas[2]
		},
		"sentinel": func(t *testing.T) (primary, replica *testenv.Redis) {
			sentinel := testenv.StartSentinel(t)
			return sentinel.Primary, sentinel.Replica
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica := start(t)
			const key = "foo" // In slot 12182, on the third shard.
			testenv.Must(t, primary.Client.Set(t.Context(), key, 1, 0).Err())
			primary.Kill()
			testenv.Eventually(t, func() error { return replica.Client.Set(t.Context(), key, 2, 0).Err() })
		})
	}
}

func TestSecureRedisFencesItsUser(t *testing.T) {
	server := testenv.StartSecureRedis(t, "~weir:*", "+get")
	for key, allowed := range map[string]bool{"weir:a": true, "other": false} {
		verdict, err := server.Client.ACLDryRun(t.Context(), server.Username, "get", key).Result()
		if err != nil || (verdict == "OK") != allowed {
			t.Errorf("GET %s: %q, %v", key, verdict, err)
		}
	}
}
