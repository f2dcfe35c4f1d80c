# Passes the test's requests to the enforcers' Service, from a pod, as a gateway would.
# It is Weir's proxy with no policies, so that the cluster needs no other image.
apiVersion: v1
kind: Pod
metadata: {name: relay}
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: relay
      image: localhost/weir:dev
      args:
        - enforcer
        - --policies=/dev/null
        - --upstream=http://weir-enforcer.weir-system.svc:8080
        - --proxy-addr=:8000
        - --drain-delay=0s
      readinessProbe:
        tcpSocket: {port: 8000}
        periodSeconds: 1
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
