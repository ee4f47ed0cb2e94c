# The namespace and account for an Edgetide agent with --runtime kubernetes. See docs/guides/hosts.md.
# At its start, the agent names any of these permissions that it lacks.
apiVersion: v1
kind: Namespace
metadata:
  name: edgetide
  labels:
    # Without this, whoever may create Pods can take over a node.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: edgetide-agent, namespace: edgetide }
---
# A lasting token, for an agent outside the cluster. One that runs with --in-cluster does not need it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: edgetide-agent-token
  namespace: edgetide
  annotations: { kubernetes.io/service-account.name: edgetide-agent }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: edgetide-agent, namespace: edgetide }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch] }
  # For `edgetide logs`, and why an instance failed.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  # An instance's files, secret variables and registry login.
  - { apiGroups: [""], resources: [secrets], verbs: [create, delete] }
  # Why a Pod does not start, and whether its image was pulled.
  - { apiGroups: [""], resources: [events], verbs: [list] }
  # The host's size.
  - { apiGroups: [""], resources: [resourcequotas], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: edgetide-agent, namespace: edgetide }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: edgetide-agent }
subjects: [{ kind: ServiceAccount, name: edgetide-agent, namespace: edgetide }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: edgetide-agent }
rules:
  # The cluster's architecture, CPUs, memory and address ranges.
  - { apiGroups: [""], resources: [nodes], verbs: [list] }
  # What Pods use. The agent runs without it, but then takes no service that scales on CPU.
  - { apiGroups: [""], resources: [nodes/metrics], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: edgetide-agent }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edgetide-agent }
subjects: [{ kind: ServiceAccount, name: edgetide-agent, namespace: edgetide }]
