package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weir-dev/weir/internal/frontend/admin"
)

// connectionHelp ends the help of each command that asks an enforcer.
const connectionHelp = `

The command needs the edit role in the namespace, or the right to port-forward
to an enforcer. With --admin-addr it uses no cluster.

Exits with 0 if it is done, 1 if not, and 2 if the command line is wrong.`

// adminConnection is the flags that say how to reach an enforcer.
type adminConnection struct {
	addr, pod string
	port      uint16
	kube      kubectlFlags
}

func (f *adminConnection) register(cmd *cobra.Command) {
	f.registerIn(cmd, "namespace of the policies (default: the context's, or with --admin-addr the enforcer's)")
}

func (f *adminConnection) registerIn(cmd *cobra.Command, namespaceUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "admin-addr", "", "call the admin listener at this `address`, and use no cluster")
	flags.StringVar(&f.pod, "pod", "", "port-forward to this `[NAMESPACE/]NAME`, such as a sidecar's, and not to any ready enforcer")
	flags.Uint16Var(&f.port, "admin-port", admin.DefaultPort, "`port` of the admin listener in the pod")
	f.kube.register(cmd, namespaceUsage)
}

func (f *adminConnection) check() error {
	if f.addr != "" && (f.pod != "" || f.kube.overrides.CurrentContext != "") {
		return errors.New("--admin-addr, or WEIR_ADMIN_ADDR, uses no cluster, and so no --pod or --context")
	}
	return nil
}

// client returns a client of an enforcer, and the namespace to ask it about.
func (f *adminConnection) client() (admin.Client, string, error) { return f.clientFor("") }

// clientFor is client for a namespace, or if that is empty for the one of the flags.
func (f *adminConnection) clientFor(chosen string) (admin.Client, string, error) {
	if f.addr != "" {
		return admin.Client{Dial: func(ctx context.Context) (io.ReadWriteCloser, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", f.addr)
			if err != nil {
				return nil, fmt.Errorf("--admin-addr: %w", err)
			}
			return conn, nil
		}}, cmp.Or(chosen, f.kube.namespace()), nil
	}
	cluster, namespace, err := f.kube.connect()
	if errors.Is(err, errNoCluster) {
		err = fmt.Errorf("%w, or give --admin-addr", err)
	}
	if err != nil {
		return admin.Client{}, "", err
	}
	namespace = cmp.Or(chosen, namespace)
	client := admin.Client{Dial: func(ctx context.Context) (_ io.ReadWriteCloser, err error) {
		pod := types.NamespacedName{Namespace: namespace, Name: f.pod}
		if podNamespace, name, found := strings.Cut(f.pod, "/"); found {
			pod = types.NamespacedName{Namespace: cmp.Or(podNamespace, namespace), Name: name}
		} else if f.pod == "" {
			if pod, err = cluster.ReadyEnforcer(ctx); err != nil {
				return nil, err
			}
		}
		return cluster.Forward(ctx, pod, f.port)
	}}
	if f.pod == "" {
		client.Proxy = cluster.TenantAccess(namespace).Transport
	}
	return client, namespace, nil
}

// completePolicy completes a command's first argument.
func (f *adminConnection) completePolicy(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeWith(f.policyNames)(cmd, args, typed)
}

func (f *adminConnection) policyNames(ctx context.Context) ([]string, error) {
	if f.addr == "" {
		return f.kube.policyNames(ctx)
	}
	client, namespace, err := f.client()
	if err != nil {
		return nil, err
	}
	return client.Policies(ctx, namespace)
}
