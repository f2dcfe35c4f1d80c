// Command demo is `make demo`: all of Weir on this machine, until it is interrupted.
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/clusterenv"
)

const (
	sample = "config/samples/posting.yaml"
	check  = `{"method": "POST", "path": "/posts", "ip": "203.0.113.5"}`
)

func main() {
	// Caught from the start, so that an early interrupt still cleans up.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	testenv.Main(func(t testenv.T) {
		fmt.Println("Starting an API server, Redis, the controller and two enforcers...")
		cluster := clusterenv.Start(t)
		cluster.StartController()
		enforcers := []*testenv.Enforcer{cluster.StartEnforcer(), cluster.StartEnforcer()}

		for _, command := range []string{"apply -f " + sample, "wait --for=condition=Ready wrl/posting", "get wrl"} {
			out, err := cluster.API.Kubectl(t, "", strings.Fields(command)...)
			testenv.Must(t, err)
			fmt.Printf("\n$ kubectl %s\n%s", command, out)
		}

		fmt.Println("\nOne client posts five times, and the enforcers take turns:")
		for i := range 5 {
			addr := enforcers[i%len(enforcers)].HTTPAddr
			response, err := http.Post("http://"+addr+"/v1/check", "application/json", strings.NewReader(check))
			testenv.Must(t, err)
			testenv.Must(t, response.Body.Close())
			fmt.Printf("  %s  %s", addr, response.Status)
			if wait := response.Header.Get("Retry-After"); wait != "" {
				fmt.Print("  Retry-After: ", wait)
			}
			fmt.Println()
		}

		fmt.Printf(`
It stays up until Ctrl-C. In another terminal:

  export KUBECONFIG='%s' PATH="%s:%s:$PATH"
  curl -i %s/v1/check -d '%s'
  kubectl weir usage posting 203.0.113.5 --admin-addr %s
  kubectl edit wrl posting
  kubectl -n weir-system get configmaps,leases
`, cluster.API.Kubeconfig, testenv.Path("bin"), testenv.Path("bin", "servers"), enforcers[0].HTTPAddr, check, enforcers[0].AdminAddr)
		<-interrupted.Done()
	})
}
