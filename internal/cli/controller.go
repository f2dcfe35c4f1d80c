package cli

import (
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/weir-dev/weir/controllers"
	"github.com/weir-dev/weir/internal/handoff"
)

func newControllerCommand(clock clock.WithTicker) *cobra.Command {
	var (
		options     = controllers.Options{Clock: clock}
		logging     logFlags
		kubeconfig  string
		uninstalled bool
	)
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Publish a cluster's policies to the enforcers",
		Long: "Publish each namespace's policies as a ConfigMap for the enforcers, and write each policy's status.\n\n" +
			"Replicas elect a leader. One that loses the lead exits, to be restarted as a standby.\n" +
			"No request passes through the controller: limits hold while it is down.",
		Example: `  # Control the cluster that KUBECONFIG names, beside a local enforcer
  weir controller --metrics-addr 127.0.0.1:9092`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Logger, err = logging.logger(cmd.ErrOrStderr()); err != nil {
				return err
			}
			log.SetLogger(logr.FromSlogHandler(options.Logger.Handler()))
			config, err := restConfig(kubeconfig)
			if err != nil {
				return fmt.Errorf("the controller needs a cluster: %w", err)
			}
			if uninstalled {
				return controllers.MarkUninstalled(cmd.Context(), config)
			}
			return controllers.Run(cmd.Context(), config, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.SystemNamespace, "system-namespace", handoff.DefaultSystemNamespace, "`namespace` in which to publish the rule sets")
	flags.StringVar(&options.MetricsAddr, "metrics-addr", "127.0.0.1:9090", "`address` of /metrics, /healthz and /readyz (empty: none)")
	flags.StringVar(&options.BootstrapSecret, "bootstrap-secret", "",
		"`name` of a Secret to create, if it is missing, with a random redis-password and identity-key")
	flags.StringSliceVar(&options.Connect, "connect", nil, "connect the labelled Gateways of these `implementations`: envoy-gateway, istio")
	flags.StringVar(&options.ClusterDomain, "cluster-domain", "cluster.local", "DNS `domain` of the cluster's Services, for --connect istio")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as kubectl, or the pod's service account)")
	flags.BoolVar(&uninstalled, "mark-uninstalled", false, "only set Ready to False on every policy, and exit: for when Weir has been removed")
	logging.register(flags)
	return cmd
}
