# `ferro serve`, for jobs in the namespace `default`. docs/serve.md makes the Secret `ferro-tls`.
apiVersion: v1
kind: Namespace
metadata:
  name: ferro
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ferro, namespace: ferro}
---
# `patch` gives what was made before the pod its owner, `get` recognises a repeat, and `delete`
# cleans up after a failed submit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ferro-submitter}
rules:
- {apiGroups: [""], resources: [pods, services], verbs: [create, get, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
# For jobs with a credential in their settings.
- {apiGroups: [""], resources: [secrets], verbs: [create, patch, delete]}
# For drivers that have a claim made for them.
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, patch, delete]}
# From Spark 4.2 on.
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, get, delete]}
---
# One for each namespace that runs jobs. Never one for `ferro`: a driver there could mount the
# server's token and key.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ferro-submitter, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ferro-submitter}
subjects: [{kind: ServiceAccount, name: ferro, namespace: ferro}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ferro, namespace: ferro}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: ferro}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ferro}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      serviceAccountName: ferro
      # The pause before SIGTERM, the drain, and the withdrawal of what is left.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: ferro
        # No image is published: build deploy/Dockerfile, and name yours here.
        image: registry.invalid/ferro
        args:
        - --listen=0.0.0.0:8080
        - --status-listen=0.0.0.0:8081
        - --tls-cert=/tls/tls.crt
        - --tls-key=/tls/tls.key
        - --tls-client-ca=/tls/ca.crt
        ports:
        - {name: submit, containerPort: 8080}
        - {name: status, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: status}
        livenessProbe:
          httpGet: {path: /healthz, port: status}
          initialDelaySeconds: 10
        lifecycle:
          # Lets the Service forget this pod before its port closes.
          preStop: {sleep: {seconds: 5}}
        resources:
          requests: {cpu: 100m, memory: 64Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - {name: tls, secret: {secretName: ferro-tls}}
---
apiVersion: v1
kind: Service
metadata: {name: ferro, namespace: ferro}
spec:
  selector: {app.kubernetes.io/name: ferro}
  ports:
  - {name: submit, port: 8080, targetPort: submit}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ferro, namespace: ferro}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ferro}
