package cli

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// restConfig finds the cluster as kubectl does: by the given file, KUBECONFIG,
// ~/.kube/config, or else the pod's service account.
func restConfig(kubeconfig string) (*rest.Config, error) {
	return clientConfig(kubeconfig, nil).ClientConfig()
}

func clientConfig(kubeconfig string, overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}
