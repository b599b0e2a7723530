# A namespace for cofferdam's pods, and the least that its users need there.
# Change the group in the RoleBinding to yours, and run: kubectl apply -f namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: cofferdam
  labels:
    # A pod must make namespaces of its own, which the stricter levels do not let it.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cofferdam-user
  namespace: cofferdam
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, delete]
  # For the reason why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cofferdam-users
  namespace: cofferdam
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: cofferdam-user }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: cofferdam-users }
---
# A sandbox's traffic goes through `kubectl exec` to its user's machine. So its pod needs no network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-traffic
  namespace: cofferdam
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# That level would let a user make any pod at all, such as one that mounts the node's disk. This
# admits only what cofferdam needs. Take out the last rule to allow `kubernetes.privileged`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cofferdam-pods
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
  validations:
    - message: a pod here may not share the node's network, processes or IPC
      expression: "!object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false)"
    - message: a pod here may mount only volume claims
      expression: "object.spec.?volumes.orValue([]).all(volume, has(volume.persistentVolumeClaim))"
    - message: a pod here must have a user namespace of its own, and may not be privileged
      expression: >-
        !object.spec.?hostUsers.orValue(true) &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(container,
        !container.?securityContext.?privileged.orValue(false))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cofferdam-pods
spec:
  policyName: cofferdam-pods
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: cofferdam }
