# All agents share one ServiceAccount, so RBAC cannot tell their nodes apart. This policy does, by the node
# name that the API server puts into a token that is bound to a Node, or to a pod on it. It covers every write
# that the account's roles allow.
#
# A host with no DaemonSet may have an account nodewright-host-NODE, which can only ask for the agent's token. Its
# node is the one in its name.
#
# The expressions keep to the CEL that Kubernetes 1.31 accepts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-own-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [nodes]
      operations: [UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [DELETE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/eviction, serviceaccounts/token]
      operations: [CREATE]
    - apiGroups: [nodewright.nvidia.com]
      apiVersions: ["*"]
      resources: [nodeassignments/status]
      operations: [UPDATE]
  matchConditions:
  - name: by-an-agent
    expression: >-
      request.userInfo.username == 'system:serviceaccount:nodewright:nodewright-agent' ||
      request.userInfo.username.startsWith('system:serviceaccount:nodewright:nodewright-host-')
  variables:
  - name: account
    expression: request.userInfo.username.split(':')[3]
  - name: node
    expression: >-
      variables.account.startsWith('nodewright-host-') ? variables.account.substring(size('nodewright-host-')) :
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: resource
    expression: request.resource.resource
  - name: after
    expression: dyn(object)
  - name: before
    expression: dyn(oldObject)
  - name: annotations
    expression: "[variables.before, variables.after].map(node, node.metadata.?annotations.orValue({}))"
  # What keeps autoscalers off the node, and tells Slinky why it is cordoned.
  - name: marks
    expression: >-
      ['karpenter.sh/do-not-disrupt', 'karpenter.sh/do-not-repair',
       'cluster-autoscaler.kubernetes.io/scale-down-disabled', 'nodeset.slinky.slurm.net/node-cordon-reason']
  - name: ownMarks
    expression: variables.annotations.map(each, each[?'nodewright.nvidia.com/marks'].orValue('').split(','))
  - name: eviction
    expression: variables.after.metadata.?labels[?'nodewright.nvidia.com/eviction'].orValue('')
  validations:
  - expression: variables.node != ''
    reason: Forbidden
    message: an agent's token must be bound to its Node, or to a pod on it
  - expression: >-
      !(variables.resource in ['nodes', 'nodeassignments']) || request.name == variables.node
    reason: Forbidden
    messageExpression: "'the agent of ' + variables.node + ' may write only for its own node'"
  - expression: >-
      variables.resource != 'nodes' || [variables.before, variables.after].all(node,
        node.?spec.orValue({}).all(field, field == 'unschedulable' ||
          variables.before.?spec[?field] == variables.after.?spec[?field]) &&
        node.metadata.all(field, field in ['annotations', 'managedFields'] ||
          variables.before.metadata[?field] == variables.after.metadata[?field])) &&
      variables.annotations.all(annotations, annotations.all(key,
        key.startsWith('nodewright.nvidia.com/cordon_') || key.startsWith('skyhook.nvidia.com/cordon_') ||
        key in variables.marks || key == 'nodewright.nvidia.com/marks' ||
        (key == 'nodewright.nvidia.com/acceptHealth' && !(key in variables.annotations[1])) ||
        variables.annotations[0][?key] == variables.annotations[1][?key]))
    reason: Forbidden
    message: >-
      an agent may change nothing on its Node but spec.unschedulable, the cordon_ annotations and its own marks
  # A mark is the agent's own if the write that added it also listed it.
  - expression: >-
      variables.resource != 'nodes' || variables.marks.all(key,
        key in variables.annotations[0]
          ? (key in variables.ownMarks[0] || !(key in variables.ownMarks[1])) &&
            (key in variables.annotations[1] ? variables.annotations[0][key] == variables.annotations[1][key]
                                             : key in variables.ownMarks[0])
          : (key in variables.annotations[1]
              ? key in variables.ownMarks[1] && (key.startsWith('nodeset.')
                  ? variables.annotations[1][key].matches('^NodeWright maintenance for [-.a-z0-9]{1,253}$')
                  : variables.annotations[1][key] == 'true')
              : key in variables.ownMarks[0] || !(key in variables.ownMarks[1])))
    reason: Forbidden
    message: an agent may add a mark only where there is none, and remove only those that it has added
  - expression: >-
      request.operation != 'DELETE' || variables.before.spec.?nodeName.orValue('') == variables.node
    reason: Forbidden
    messageExpression: "'the agent of ' + variables.node + ' may delete only the pods of its own node'"
  - expression: >-
      request.?subResource.orValue('') != 'eviction' || variables.eviction == 'own-pod' ||
      (variables.eviction == 'dry-run' && request.?dryRun.orValue(false))
    reason: Forbidden
    message: >-
      an agent's eviction must have the label nodewright.nvidia.com/eviction=own-pod, which agents of version 0.1.0
      do not set; upgrade the agent
  # The next policy cannot judge a pod that it has not seen. Without this, an eviction could be sent ahead for a name
  # that is easy to guess, such as that of a StatefulSet's next pod.
  - expression: >-
      request.?subResource.orValue('') != 'eviction' ||
      variables.after.?deleteOptions.?preconditions.?uid.orValue('') != ''
    reason: Forbidden
    message: an agent's eviction must have its pod's UID as a precondition
  - expression: >-
      variables.resource != 'serviceaccounts' ||
      (variables.after.spec.?boundObjectRef.?kind.orValue('') == 'Node' &&
       variables.after.spec.boundObjectRef.?name.orValue('') == variables.node)
    reason: Forbidden
    messageExpression: "'the agent of ' + variables.node + ' may ask only for a token bound to its own Node'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-own-node
spec:
  policyName: nodewright-own-node
  validationActions: [Deny]
---
# An Eviction does not say where its pod runs. So this policy takes the pods of its namespace as parameters, and is
# evaluated once for each. That is slow in a large namespace, and matchConditions come too late to prevent it. Only a
# selector does: the policy above makes agents label their evictions, and nobody else's are looked at.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-own-pods
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {nodewright.nvidia.com/eviction: own-pod}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/eviction]
      operations: [CREATE]
  matchConditions:
  - name: the-evicted-pod
    expression: params.metadata.name == request.name
  validations:
  - expression: >-
      params.spec.?nodeName.orValue('') != '' &&
      params.spec.nodeName == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    reason: Forbidden
    message: an agent may evict only the pods of its own node
  # The parameters come from a cache, which may still have an earlier pod of that name.
  - expression: dyn(object).?deleteOptions.?preconditions.?uid.orValue('') == dyn(params).metadata.uid
    reason: Forbidden
    message: an agent's eviction must have its pod's UID as a precondition
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-own-pods
spec:
  policyName: nodewright-own-pods
  paramRef:
    selector: {}
    parameterNotFoundAction: Deny
  validationActions: [Deny]
