# metadata.name: Invalid value: "Bad_Name": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: Bad_Name}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.whenNoIdentity: Forbidden: needs an identity: add one, or remove whenNoIdentity
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: no-identity}
spec:
  whenNoIdentity: Deny
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.failMode: Unsupported value: "closed": supported values: "Open", "Closed", "Local"
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: unknown-fail-mode}
spec:
  failMode: closed
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.response.statusCode: Invalid value: 200: spec.response.statusCode in body should be greater than or equal to 400
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: successful-denial}
spec:
  response: {statusCode: 200}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.response.contentType: Forbidden: describes body: add a body, or remove contentType
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: type-without-body}
spec:
  response: {contentType: text/html}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.response.contentType: Invalid value: "text/plain\r\nX-Other: 1": must be a media type on one line, such as application/json or text/html; charset=utf-8
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: two-line-type}
spec:
  response: {body: Later., contentType: "text/plain\r\nX-Other: 1"}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.namespaceSelector: unknown field: the fields here are exempt, failMode, identity, limits, mode, replaces, response, routes, targetRefs, whenNoIdentity
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: selector-in-namespace}
spec:
  namespaceSelector: {matchLabels: {tier: free}}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.namespaceSelector: Invalid value: is empty: add matchLabels or matchExpressions, or remove namespaceSelector to select every namespace
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: empty-selector}
spec:
  namespaceSelector: {}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.limits: Invalid value: a limit with perRoute needs routes: add spec.routes, or remove perRoute
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: inherits-the-rules}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s, perRoute: true}]
