// Package remote gives the command-line tools access to a cluster, with their user's own rights.
//
// It does two things. It finds a namespace's rules, from the published rule set or
// else by assembling the policies that the user may read, and notes what it could
// not see. It also reaches an enforcer, by port-forward or as a tenant with a token. So Weir
// needs no credentials of its own: the cluster's RBAC decides who may do either.
package remote

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// Cluster is a connection to an API server. It does no discovery, so every call honours its context.
type Cluster struct {
	config *rest.Config
	core   *corev1client.CoreV1Client
	weir   *rest.RESTClient
	// system is the namespace where Weir runs.
	system string
}

// New contacts nothing yet.
func New(config *rest.Config, systemNamespace string) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	weirConfig := rest.CopyConfig(config)
	weirConfig.APIPath, weirConfig.GroupVersion = "/apis", &v1alpha1.GroupVersion
	weirConfig.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	weir, weirErr := rest.RESTClientFor(weirConfig)
	core, coreErr := corev1client.NewForConfig(config)
	return &Cluster{config: config, core: core, weir: weir, system: systemNamespace}, errors.Join(weirErr, coreErr)
}

func (c *Cluster) policies(ctx context.Context, namespace string) ([]v1alpha1.RateLimitPolicy, error) {
	var list v1alpha1.RateLimitPolicyList
	err := c.weir.Get().Namespace(namespace).Resource("ratelimitpolicies").Do(ctx).Into(&list)
	return list.Items, err
}

func (c *Cluster) clusterPolicies(ctx context.Context) ([]v1alpha1.ClusterRateLimitPolicy, error) {
	var list v1alpha1.ClusterRateLimitPolicyList
	err := c.weir.Get().Resource("clusterratelimitpolicies").Do(ctx).Into(&list)
	return list.Items, err
}

func (c *Cluster) namespaces(ctx context.Context) ([]corev1.Namespace, error) {
	list, err := c.core.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// NamespaceNames returns those that the user may list, for completion.
func (c *Cluster) NamespaceNames(ctx context.Context) ([]string, error) {
	namespaces, err := c.namespaces(ctx)
	names := make([]string, len(namespaces))
	for i := range namespaces {
		names[i] = namespaces[i].Name
	}
	return names, err
}
