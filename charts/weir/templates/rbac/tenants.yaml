{{- if .Values.enforcer.tenantListener -}}
# This only lets a call through to the enforcers, which serve it for the namespace of its token, and refuse it without one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "weir.metadata" (list . "admin") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:weir-admin:admin"]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "weir.metadata" (list . "admin") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-admin}
subjects:
  {{- range .Values.enforcer.tenantGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
---
# Kubelets and some operators may ask for tokens with any audience. This keeps Weir's for those who may
# edit the namespace's policies, and makes the name in Weir's log the true one. It sees no other token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: weir-admin
  labels:
    {{- include "weir.labels" "admin" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts/token]}
  matchConditions:
    - name: for-weir
      expression: "'weir-admin' in object.?spec.?audiences.orValue([])"
  validations:
    - expression: "object.spec.audiences == ['weir-admin', 'weir-admin:' + request.userInfo.username]"
      messageExpression: "'a token for Weir must have just the audiences weir-admin and weir-admin:' + request.userInfo.username"
      reason: Forbidden
    - expression: "authorizer.group('weir.dev').resource('ratelimitpolicies').namespace(request.namespace).check('update').allowed()"
      message: a token for Weir is only for those who may update the namespace's RateLimitPolicies
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: weir-admin
  labels:
    {{- include "weir.labels" "admin" | nindent 4 }}
spec:
  policyName: weir-admin
  validationActions: [Deny]
{{- end }}
