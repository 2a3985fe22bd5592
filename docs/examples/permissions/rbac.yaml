# Enough for a run that is confined to the namespace `staging` and deploys ordinary workloads.
apiVersion: v1
kind: ServiceAccount
metadata: {name: quittance, namespace: staging}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: quittance, namespace: staging}
rules:
  # The pin.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [staging], verbs: [get]}
  # What the manifests hold. Drop the kinds that yours do not; `patch` is only for updates.
  - {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: [create, get, list, patch, delete]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [create, get, list, patch, delete]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [create, get, list, patch, delete]}
  # A tracked Helm keeps its release records up to date with this.
  - {apiGroups: [""], resources: [secrets], verbs: [update]}
  # Without this, waits poll.
  - {apiGroups: [apps, batch], resources: [deployments, statefulsets, jobs], verbs: [watch]}
  # Whether an autoscaler or a person has changed a workload's replicas.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # What those cause.
  - {apiGroups: [""], resources: [pods, endpoints, persistentvolumeclaims], verbs: [get, list, delete]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [get, list, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, delete]}
  # Why a step failed, and how a Job ended that is gone. `--pod-logs` also needs `get` on pods/log.
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: quittance, namespace: staging}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quittance}
subjects: [{kind: ServiceAccount, name: quittance, namespace: staging}]
