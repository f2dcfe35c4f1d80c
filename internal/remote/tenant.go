package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/satoken"
)

const (
	// tenantService is the enforcers' port for tenants, as the API server's proxy and the chart's Role name it.
	tenantService = "https:weir-admin:admin"
	// tokenAccount is the ServiceAccount that every namespace has. The token gains none of its rights.
	tokenAccount = "default"
)

// TenantAccess is the way to the enforcers for a user who may not port-forward to them. It is safe for concurrent use.
type TenantAccess struct {
	cluster   *Cluster
	namespace string

	mu sync.Mutex
	// mayForward is nil until the API server has said.
	mayForward *bool
	transport  http.RoundTripper
	renewAt    time.Time
}

// TenantAccess contacts nothing yet.
func (c *Cluster) TenantAccess(namespace string) *TenantAccess {
	return &TenantAccess{cluster: c, namespace: namespace}
}

// Transport returns what sends a call through the API server's proxy, with a fresh token for the namespace.
// It returns nil to a user who may port-forward, and so has more rights that way.
func (a *TenantAccess) Transport(ctx context.Context) (http.RoundTripper, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.mayForward == nil {
		allowed, err := a.cluster.mayForward(ctx)
		if err != nil {
			return nil, fmt.Errorf("asking the cluster for your rights: %w", err)
		}
		a.mayForward = &allowed
	}
	// The wall clock goes on while a laptop sleeps.
	if now := time.Now().Round(0); !*a.mayForward && now.After(a.renewAt) {
		token, err := a.cluster.tenantToken(ctx, a.namespace)
		if err != nil {
			return nil, fmt.Errorf("you need the edit role in namespace %s, or the right to port-forward in %s: %w", a.namespace, a.cluster.system, err)
		}
		next, err := rest.TransportFor(a.cluster.config)
		if err != nil {
			return nil, err
		}
		service := a.cluster.core.RESTClient().Post().Namespace(a.cluster.system).Resource("services").Name(tenantService).SubResource("proxy")
		a.transport, a.renewAt = &proxyTransport{next, service.URL(), token}, now.Add(satoken.AdminLifetime/2)
	}
	return a.transport, nil
}

func (c *Cluster) mayForward(ctx context.Context) (bool, error) {
	client, err := authorizationclient.NewForConfig(c.config)
	if err != nil {
		return false, err
	}
	review, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: c.system, Verb: "create", Resource: "pods", Subresource: "portforward",
		}},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (c *Cluster) tenantToken(ctx context.Context, namespace string) (string, error) {
	client, err := authenticationclient.NewForConfig(c.config)
	if err != nil {
		return "", err
	}
	self, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	issued, err := c.core.ServiceAccounts(namespace).CreateToken(ctx, tokenAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			Audiences:         []string{satoken.AdminAudience, satoken.UserAudience + self.Status.UserInfo.Username},
			ExpirationSeconds: new(int64(satoken.AdminLifetime.Seconds())),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

// rulesAsTenant asks an enforcer for a namespace's published rule set.
func (c *Cluster) rulesAsTenant(ctx context.Context, namespace string) (*ruleset.Set, error) {
	// The caller has another way, which needs some of its time.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	access := &TenantAccess{cluster: c, namespace: namespace, mayForward: new(false)}
	return admin.Client{Proxy: access.Transport}.Rules(ctx, namespace)
}

// Published reads a namespace's rule set with an enforcer's rights, which are to list ConfigMaps and not to get one.
func (c *Cluster) Published(ctx context.Context, namespace string) (*ruleset.Set, error) {
	name := fields.OneTermEqualSelector(metav1.ObjectNameField, handoff.ConfigMapName(namespace))
	list, err := c.core.ConfigMaps(c.system).List(ctx, metav1.ListOptions{FieldSelector: name.String()})
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, fmt.Errorf("no rule set is published for namespace %s", namespace)
	}
	return handoff.ReadSet(&list.Items[0])
}

// proxyTransport puts a request's path under a Service's proxy, and adds the token.
type proxyTransport struct {
	next    http.RoundTripper
	service *url.URL
	token   string
}

func (t *proxyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL, request.Host = t.service.JoinPath(request.URL.Path), "" //nolint:gosec // The path is one of the admin client's constants.
	request.Header.Set(satoken.AdminHeader, t.token)
	return t.next.RoundTrip(request)
}
