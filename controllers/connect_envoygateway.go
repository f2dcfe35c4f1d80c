package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

var (
	extensionPolicyKind = foreignKind{schema.GroupVersionKind{Group: "gateway.envoyproxy.io", Version: "v1alpha1", Kind: "EnvoyExtensionPolicy"}, "envoyextensionpolicies"}
	referenceGrantKind  = foreignKind{schema.GroupVersionKind{Group: gatewayv1.GroupName, Version: "v1beta1", Kind: "ReferenceGrant"}, "referencegrants"}
)

const awaitingEnvoyGateway = "Envoy Gateway has not yet accepted Weir's EnvoyExtensionPolicy. If that lasts, check that it serves this Gateway"

// With failOpen, Envoy Gateway also leaves the filter out if the Service or the grant is gone. Without it, every route would answer 500.
// Past the circuit breaker's default of 1,024 streams, Envoy would fail open.
// The route's metadata is not asked for, since it holds annotations of any size that a tenant likes.
const extensionPolicySpec = `
targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: %q}]
extProc:
  - backendRefs: [{name: %s, namespace: %q, port: %d}]
    backendSettings:
      circuitBreaker: {maxParallelRequests: 65536, maxPendingRequests: 65536}
    failOpen: true
    messageTimeout: 2s
    metadata:
      accessibleNamespaces: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]
    processingMode:
      allowModeOverride: true
      request: {attributes: [source.address, xds.route_name]}
      response: {attributes: [response.code_details]}
`

const referenceGrantSpec = `
from: [{group: gateway.envoyproxy.io, kind: EnvoyExtensionPolicy, namespace: %q}]
to: [{group: "", kind: Service, name: %s}]
`

// envoyGateway connects a Gateway with an EnvoyExtensionPolicy. That must be in the Gateway's namespace,
// so a ReferenceGrant for each such namespace lets it name the enforcers' Service.
type envoyGateway struct {
	objectWriter
	systemNamespace string
	// policies holds the users' too, since one of theirs takes the place of Weir's.
	policies *optionalKind[*extensionPolicy]
	grants   *optionalKind[*cachedObject]
}

func newEnvoyGateway(mgr manager.Manager, w objectWriter, systemNamespace string) (*envoyGateway, error) {
	policies, err := watchOptional(mgr, extensionPolicyKind.resource(), "", extensionPolicyReader(systemNamespace))
	if err != nil {
		return nil, err
	}
	grants, err := watchOptional(mgr, referenceGrantKind.resource(), managedSelector, readCachedObject)
	return &envoyGateway{objectWriter: w, systemNamespace: systemNamespace, policies: policies, grants: grants}, err
}

func (e *envoyGateway) watch(b *builder.TypedBuilder[string], everyNamespace func(context.Context) []string) {
	affectedBy := func(_ context.Context, policy *extensionPolicy) []string {
		namespaces := []string{policy.Namespace}
		for _, ancestor := range policy.ancestors {
			namespaces = append(namespaces, ancestor.gateway.Namespace)
		}
		return namespaces
	}
	granteeOf := func(_ context.Context, grant *cachedObject) []string {
		if grant.connects == "" {
			return nil
		}
		return []string{grant.connects}
	}
	b.WatchesRawSource(e.policies.events(handler.TypedEnqueueRequestsFromMapFunc(affectedBy))).
		WatchesRawSource(e.grants.events(handler.TypedEnqueueRequestsFromMapFunc(granteeOf))).
		WatchesRawSource(e.policies.availability(everyNamespace)).
		WatchesRawSource(e.grants.availability(everyNamespace))
}

func (e *envoyGateway) connect(ctx context.Context, namespace string, gateways []*labelledGateway) (map[string]connection, error) {
	connections, wanted := map[string]connection{}, map[string]bool{}
	var errs error
	for _, gateway := range gateways {
		users := e.usersPolicies()
		problem := e.obstacle(gateway, users)
		if problem == "" {
			wanted[gateway.Name] = true
			if err := e.writeBoth(ctx, gateway); err != nil {
				problem, errs = err.Error(), errors.Join(errs, err)
			} else {
				problem = e.refusal(gateway)
			}
		}
		connections[gateway.Name] = connection{problem: problem, overrides: overridesOf(gateway.key(), users)}
	}

	for _, policy := range e.policies.list(namespace) {
		if !wanted[policy.connects] {
			errs = errors.Join(errs, e.remove(ctx, extensionPolicyKind, &policy.cachedObject))
		}
	}
	if grant, ok := e.grants.get(e.systemNamespace, objectName(namespace)); ok && len(wanted) == 0 {
		errs = errors.Join(errs, e.remove(ctx, referenceGrantKind, grant))
	}
	return connections, errs
}

// usersPolicies are in order, so that messages name the same ones each time.
func (e *envoyGateway) usersPolicies() []*extensionPolicy {
	policies := slices.DeleteFunc(e.policies.list(metav1.NamespaceAll), func(p *extensionPolicy) bool { return p.connects != "" })
	slices.SortFunc(policies, func(a, b *extensionPolicy) int { return strings.Compare(a.fullName, b.fullName) })
	return policies
}

// obstacle says why the Gateway must have no policy of Weir's. Envoy Gateway applies only the oldest policy on
// a Gateway, so Weir's would displace a user's that came later, or that was deleted and made again.
func (e *envoyGateway) obstacle(gateway *labelledGateway, users []*extensionPolicy) string {
	if err := e.policies.unavailable(); err != nil {
		return extensionPolicyKind.problem(enforceEnvoyGateway, err)
	}
	if err := e.grants.unavailable(); err != nil {
		return referenceGrantKind.problem(enforceEnvoyGateway, err)
	}
	for _, policy := range users {
		if policy.claims(gateway) {
			return fmt.Sprintf("Envoy Gateway takes one EnvoyExtensionPolicy for a Gateway, and this has %s. Add Weir's extProc to that, and set the label %s to %s",
				policy.fullName, enforceLabel, enforceManual)
		}
	}
	return ""
}

func (e *envoyGateway) writeBoth(ctx context.Context, gateway *labelledGateway) error {
	if gateway.Namespace != e.systemNamespace {
		spec := fmt.Sprintf(referenceGrantSpec, gateway.Namespace, enforcerService)
		if err := e.write(ctx, gateway, referenceGrantKind, e.systemNamespace, gateway.Namespace, spec); err != nil {
			return err
		}
	}
	spec := fmt.Sprintf(extensionPolicySpec, gateway.Name, enforcerService, e.systemNamespace, enforcerGRPCPort)
	return e.write(ctx, gateway, extensionPolicyKind, gateway.Namespace, gateway.Name, spec)
}

// refusal is empty once Envoy Gateway has accepted Weir's policy.
func (e *envoyGateway) refusal(gateway *labelledGateway) string {
	policy, ok := e.policies.get(gateway.Namespace, objectName(gateway.Name))
	if !ok {
		return awaitingEnvoyGateway
	}
	for _, ancestor := range policy.ancestors {
		if ancestor.gateway != gateway.key() {
			continue
		}
		if ancestor.accepted {
			return ""
		}
		return "Envoy Gateway refuses Weir's EnvoyExtensionPolicy: " + strings.TrimSuffix(ancestor.message, ".")
	}
	return awaitingEnvoyGateway
}
