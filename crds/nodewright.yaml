# The NodeWright kind: which packages go on which nodes.
#
# The schema holds types, ranges and defaults. Rules that relate one field to another are in
# admission.yaml. After editing this file, run crds/derive-legacy.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodewrights.nodewright.nvidia.com
spec:
  group: nodewright.nvidia.com
  scope: Cluster
  names:
    kind: NodeWright
    listKind: NodeWrightList
    plural: nodewrights
    singular: nodewright
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Status, type: string, jsonPath: .status.status}
    - {name: Priority, type: integer, jsonPath: .spec.priority}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Nodes In-Progress, type: integer, jsonPath: .status.nodesInProgress}
    - {name: Complete Nodes, type: string, jsonPath: .status.completeNodes}
    - {name: Packages, type: string, jsonPath: .status.packageList}
    - {name: Policy, type: string, jsonPath: .spec.deploymentPolicy}
    - {name: Failed Nodes, type: integer, jsonPath: .status.nodesFailed}
    schema:
      openAPIV3Schema:
        description: >-
          A NodeWright installs packages on the hosts of a set of nodes, a batch at a time, and drains and
          reboots them where a package asks for it. Set the annotation nodewright.nvidia.com/pause to "true"
          to stop after the running steps and hold back later resources, or nodewright.nvidia.com/disable to "true" to
          let running stages finish and later resources go ahead. Keep the name within 50 characters, since
          it becomes part of labels on the Node.
        type: object
        properties:
          apiVersion:
            description: Always nodewright.nvidia.com/v1alpha1.
            type: string
          kind:
            description: Always NodeWright.
            type: string
          metadata:
            type: object
          spec:
            description: >-
              The packages, the nodes that get them, and how fast they are rolled out. An edit makes a new
              revision, which goes first to the nodes that are already being updated or have failed, then to
              the others in batches.
            type: object
            default: {}
            properties:
              nodeSelectors:
                description: >-
                  The nodes that get the packages. Empty or absent selects every node. Nothing is uninstalled
                  from a node that stops matching.
                type: object
                x-kubernetes-map-type: atomic
                properties: &selector
                  matchLabels:
                    description: Labels that must all be present, with exactly these values.
                    type: object
                    additionalProperties: {type: string}
                  matchExpressions:
                    description: Tests that must all hold, in addition to matchLabels.
                    type: array
                    x-kubernetes-list-type: atomic
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: At least one value for In and NotIn; none for Exists and DoesNotExist.
                          type: array
                          x-kubernetes-list-type: atomic
                          items: {type: string}
              podNonInterruptLabels:
                description: >-
                  Pods, in any namespace, that are never evicted. A node that needs a drain is cordoned and
                  then waits until they end by themselves; drainConfig.timeout does not limit that wait.
                  Empty or absent selects no pod.
                type: object
                x-kubernetes-map-type: atomic
                properties: *selector
              interruptionBudget:
                description: >-
                  How many nodes may be updated at once, for installs, upgrades, configuration changes and
                  uninstalls alike. A failed node keeps its place in the budget. Set count or percent, but not
                  both, and neither if deploymentPolicy is set. With no budget and no policy, a resource that
                  can interrupt starts with one node, doubles each batch up to 10% of the nodes, and stops at
                  the first failure. Any other resource updates all nodes at once.
                type: object
                properties:
                  count:
                    description: A number of nodes. 0 means 1.
                    type: integer
                    nullable: true
                    minimum: 0
                  percent:
                    description: A share of the selected nodes, rounded down, and always at least one node.
                    type: integer
                    nullable: true
                    minimum: 0
                    maximum: 100
              deploymentPolicy:
                description: >-
                  The name of a DeploymentPolicy, in this API group, that sets batch sizes and failure limits
                  in place of interruptionBudget. While it does not exist, no node starts and the condition
                  DeploymentPolicyNotFound says so.
                type: string
              deploymentPolicyOptions:
                description: Settings that override the DeploymentPolicy for this resource alone.
                type: object
                properties:
                  resetBatchStateOnCompletion:
                    description: >-
                      Whether batch sizes and failure counts are reset when a rollout completes and when an
                      edit makes a new revision.
                    type: boolean
                    default: true
              priority:
                description: >-
                  The order among resources: the lowest number goes first, and equal numbers go by name, one
                  after the other.
                type: integer
                minimum: 1
                default: 200
              sequencing:
                description: >-
                  What later resources wait for. With "node", each node moves on as soon as this resource is
                  complete on it. With "all", no node moves on until this resource is complete on all of its
                  nodes.
                type: string
                enum: [node, all]
                default: node
              preferIdleFor:
                description: >-
                  For this long after a new revision, such as 72h, only nodes that run no job are drained. After
                  that the others follow, the cheapest first. Write it in h, m and s, with at most 9999 hours.
                type: string
                pattern: ^(0|([0-9]{1,4}(\.[0-9]{1,3})?h)?([0-9]{1,6}(\.[0-9]{1,3})?m)?([0-9]{1,8}s)?)$
                minLength: 1
              serial:
                description: >-
                  Run the packages on a node one at a time, in the order of dependsOn and then by name. This
                  does not limit how many nodes are updated at once.
                type: boolean
                default: false
              runtimeRequired:
                description: >-
                  Keep workloads off a node until this resource is complete on it. The runtime-required taint
                  (by default nodewright.nvidia.com=runtime-required:NoSchedule) is removed from a node once
                  every resource that sets this and selects the node is complete there. Let nodes join with
                  the taint, or set autoTaintNewNodes.
                type: boolean
                default: false
              autoTaintNewNodes:
                description: >-
                  Put the runtime-required taint on selected nodes that no resource has touched yet. Has
                  effect only with runtimeRequired.
                type: boolean
                default: false
              runtimeRequiredCordonAfter:
                description: >-
                  Cordon the node in the same write that removes the runtime-required taint, and leave it
                  cordoned until someone else uncordons it. Has effect only with runtimeRequired.
                type: boolean
                default: false
              health:
                description: >-
                  What this resource changes in the check of a node's health before its uncordon. An edit here
                  makes no new revision.
                type: object
                properties:
                  allocatable:
                    description: >-
                      Unchanged requires as many extended resources and DRA devices as before the visit. Ignore is
                      for work that changes them, as a new MIG layout does. The default is the MaintenancePolicy's.
                    type: string
                    enum: [Unchanged, Ignore]
              drainConfig:
                description: >-
                  How a node is drained before the first stage of a package that has an interrupt. Mirror
                  pods, finished pods and pods with a toleration that names node.kubernetes.io/unschedulable
                  are always left alone.
                type: object
                properties:
                  disableEviction:
                    description: Delete pods instead of evicting them, which bypasses PodDisruptionBudgets.
                    type: boolean
                    nullable: true
                    default: false
                  deleteEmptyDirData:
                    description: >-
                      Remove pods that have an emptyDir volume, whose data is then lost. If false, such a pod
                      blocks the drain.
                    type: boolean
                    nullable: true
                    default: true
                  force:
                    description: >-
                      Remove pods that have no controller to replace them. Unless this is true, such a pod
                      blocks the drain.
                    type: boolean
                    nullable: true
                  ignoreDaemonSets:
                    description: Leave the pods of DaemonSets running.
                    type: boolean
                    nullable: true
                    default: true
                  ignoreTolerantPods:
                    description: >-
                      Leave pods running that have a toleration with no key, which covers every taint. Their
                      PodDisruptionBudgets then do not hold back an interrupt. Unless this is true, they are
                      drained like other pods.
                    type: boolean
                    nullable: true
                  timeout:
                    description: >-
                      How long a drain may take, such as 10m or 1h30m. After that the node's status is
                      erroring. It stays cordoned, and is not interrupted. Absent or 0 means no limit.
                    type: string
                    nullable: true
                  gracePeriod:
                    description: >-
                      How long each pod gets to shut down, such as 30s, rounded up to whole seconds. Absent
                      means the pod's own terminationGracePeriodSeconds.
                    type: string
                    nullable: true
              additionalTolerations:
                description: >-
                  Taints that do not block the rollout. A node with any other taint, of any effect, has the
                  status blocked. The cordon's taint and the runtime-required taints are always tolerated.
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: The taint's key. Empty, with the operator Exists, matches every key.
                      type: string
                    operator:
                      description: Equal (the default) compares the value; Exists accepts any value.
                      type: string
                    value:
                      description: The taint's value, for the operator Equal.
                      type: string
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute. Empty matches all three.
                      type: string
                    tolerationSeconds:
                      description: Accepted, and has no effect, because no pod is created.
                      type: integer
                      format: int64
              packages:
                description: >-
                  The packages, by name. A name has 2 to 43 lower-case letters, digits and hyphens, and starts
                  and ends with a letter. Removing a package from this map runs nothing on the hosts; to undo
                  it, set uninstall.apply first.
                type: object
                additionalProperties:
                  type: object
                  required: [image, version]
                  properties:
                    name:
                      description: Leave this out. If set, it must equal the package's key in the map.
                      type: string
                    version:
                      description: >-
                        A semantic version, such as 1.2.3, v1.2.3 or "1.2", which is also the tag of the
                        image. A first install runs the stages apply and config. Raising the version runs
                        upgrade and config. Lowering it runs apply and config, with no uninstall.
                      type: string
                    image:
                      description: >-
                        The repository of the OCI image that holds /skyhook-package, such as
                        registry.example.com:5000/team/tuning. The tag comes from version and the digest from
                        containerSHA. Changing it runs nothing on nodes where the package is complete.
                      type: string
                      pattern: '^\S+$'
                    containerSHA:
                      description: >-
                        The digest to pull in place of the tag: "sha256:" and 64 lower-case hex digits.
                        Changing it runs nothing on nodes where the package is complete.
                      type: string
                      pattern: '^sha256:[0-9a-f]{64}$'
                    interrupt:
                      description: >-
                        What the host needs for an install, upgrade or uninstall to take effect. The node is
                        cordoned and drained before the first stage. The interrupt follows config, and the
                        stage post-interrupt follows the interrupt. Interrupts that are due together on a node
                        merge into the strongest. For configuration changes, see configInterrupts.
                      type: object
                      required: [type]
                      properties: &interrupt
                        type:
                          description: >-
                            From the strongest down: "reboot" reboots the host; "restartAllServices" reloads
                            the sysctl settings and, despite its name, restarts nothing; "service" reloads
                            systemd and restarts the units in services; "noop" only drains the node and runs
                            post-interrupt.
                          type: string
                          enum: [reboot, restartAllServices, service, noop]
                        services:
                          description: The systemd units to restart. Read only when type is "service".
                          type: array
                          items: {type: string}
                    dependsOn:
                      description: >-
                        Packages of this resource that must be complete on a node, interrupt included, before
                        this one starts there. Maps each name to its version, spelled exactly as in that
                        package.
                      type: object
                      additionalProperties: {type: string}
                    configMap:
                      description: >-
                        Files for the steps, as file name and content. They appear in
                        $SKYHOOK_DIR/configmaps. A name may hold letters, digits, "-", "_" and ".". Adding,
                        changing or removing a key runs the config stage again, in batches.
                      type: object
                      additionalProperties: {type: string}
                    configInterrupts:
                      description: >-
                        The interrupt that a change to configMap needs, by key or by a pattern with "*", such
                        as "*.conf". Each entry must match a key of configMap. A changed key that no entry
                        matches causes no drain and no interrupt, whatever the field interrupt says.
                      type: object
                      additionalProperties:
                        type: object
                        required: [type]
                        properties: *interrupt
                    env:
                      description: >-
                        Environment variables for the steps, written as for a container. Changing them runs
                        nothing on nodes where the package is complete.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            description: The variable's name.
                            type: string
                          value:
                            description: >-
                              The value. $(NAME) stands for an earlier variable or for a service variable
                              such as KUBERNETES_SERVICE_HOST; $$ stands for one $.
                            type: string
                          valueFrom:
                            description: Where to read the value, in place of value. Set one source.
                            type: object
                            properties:
                              secretKeyRef:
                                description: >-
                                  A key of a Secret in the coordinator's namespace. Naming a Secret here lets
                                  the agent of every node read all of it.
                                type: object
                                x-kubernetes-map-type: atomic
                                required: [key]
                                properties: &keyRef
                                  name:
                                    description: The name of the object.
                                    type: string
                                    default: ""
                                  key:
                                    description: The key within its data.
                                    type: string
                                  optional:
                                    description: Leave the variable unset if the object or the key is missing.
                                    type: boolean
                              configMapKeyRef:
                                description: A key of a ConfigMap in the coordinator's namespace.
                                type: object
                                x-kubernetes-map-type: atomic
                                required: [key]
                                properties: *keyRef
                              fieldRef:
                                description: >-
                                  A field of the downward API, such as the node's name, by the path that a pod
                                  would use.
                                type: object
                                x-kubernetes-map-type: atomic
                                required: [fieldPath]
                                properties:
                                  fieldPath:
                                    description: The path, such as spec.nodeName or status.hostIP.
                                    type: string
                                  apiVersion:
                                    description: The version of the pod schema that the path is written for, v1.
                                    type: string
                              resourceFieldRef:
                                description: One of the package's CPU or memory settings.
                                type: object
                                x-kubernetes-map-type: atomic
                                required: [resource]
                                properties:
                                  resource:
                                    description: limits.cpu, limits.memory, requests.cpu or requests.memory.
                                    type: string
                                  divisor:
                                    description: The unit of the result, such as 1m or 1Mi. The default is 1.
                                    <<: &quantity
                                      x-kubernetes-int-or-string: true
                                      anyOf: [{type: integer}, {type: string}]
                                      pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$'
                                  containerName:
                                    description: Accepted, and has no effect, because steps run in no container.
                                    type: string
                              fileKeyRef:
                                description: >-
                                  A key of a file in a pod's volume. Accepted, but steps have no volumes, so
                                  it yields no value.
                                type: object
                                x-kubernetes-map-type: atomic
                                required: [key, path, volumeName]
                                properties:
                                  volumeName:
                                    description: The volume that holds the file.
                                    type: string
                                  path:
                                    description: The file's path within the volume.
                                    type: string
                                  key:
                                    description: The key within the file.
                                    type: string
                                  optional:
                                    description: Leave the variable unset if the file or the key is missing.
                                    type: boolean
                                    default: false
                    stageTimeout:
                      description: >-
                        How long one attempt at a stage may take, such as 20m. An attempt that overruns is
                        killed and counts as failed. Absent means the installation's default, 1h unless
                        changed; 0 means no limit.
                      type: string
                    gracefulShutdown:
                      description: >-
                        How long a running step gets to finish when its stage is stopped, before it is
                        killed. If absent, a pause lets the step finish, and any other stop gives it 30s.
                      type: string
                    verify:
                      description: >-
                        Lets the package's checks run outside their stages, as evidence of what a host has.
                        Set it only if they change nothing. With no fields, they run when `kubectl nodewright
                        verify` asks.
                      type: object
                      properties:
                        beforeWork:
                          description: >-
                            Run the checks before a first install or an upgrade. If they pass, the stages run
                            with no drain and no interrupt.
                          type: boolean
                        interval:
                          description: >-
                            How often the checks of the installed package run on each node, such as 1h. At
                            least 1s. Absent or 0 means only when asked.
                          type: string
                        onDrift:
                          description: >-
                            What follows a check that fails. Report sets the condition Drifted.
                            Repair also applies the package again, with its interrupt, as an ordinary rollout.
                          type: string
                          enum: [Report, Repair]
                          default: Report
                    reapplyOn:
                      description: >-
                        The edits that run apply again on hosts that have the package, followed by its other
                        stages and its interrupt. Image covers image and containerSHA.
                      type: array
                      items:
                        type: string
                        enum: [Version, Env, ConfigMap, Image]
                    uninstall:
                      description: Whether the package can be undone, and whether to undo it now.
                      type: object
                      properties:
                        enabled:
                          description: >-
                            The package has uninstall steps. They run when apply is set and when the resource
                            is deleted. While the package is on any node, it can then be neither removed from
                            the spec nor lowered in version.
                          type: boolean
                          default: false
                        apply:
                          description: >-
                            Uninstall the package from the selected nodes, in batches, and keep it off new
                            ones. Needs enabled. Setting it back to false installs the package again.
                          type: boolean
                          default: false
                    resources:
                      description: >-
                        CPU and memory for the systemd unit in which each stage runs. Set all four values or
                        none.
                      type: object
                      properties:
                        cpuRequest:
                          description: The stage's share of the CPUs when they are busy, such as 500m.
                          <<: *quantity
                        cpuLimit:
                          description: The most CPU that a stage may use, such as 2. At least cpuRequest.
                          <<: *quantity
                        memoryRequest:
                          description: The memory that a stage is expected to need, such as 256Mi.
                          <<: *quantity
                        memoryLimit:
                          description: The most memory that a stage may use, such as 1Gi. At least memoryRequest.
                          <<: *quantity
                    agentImageOverride:
                      description: Accepted, and has no effect, because the host's one agent runs every package.
                      type: string
          status:
            description: What the coordinator derives from the reports of the nodes, and the state of its batches.
            type: object
            default: {}
            properties:
              status:
                description: >-
                  The state of the rollout: complete, in_progress, erroring, blocked, waiting, paused,
                  disabled or unknown. The conditions give the reason.
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; 0 until the coordinator has seen the
                  resource.
                type: integer
                format: int64
                default: 0
              completeNodes:
                description: Complete nodes out of selected nodes, such as 2/5.
                type: string
                default: 0/0
              nodesInProgress:
                description: The number of nodes whose status is in_progress or erroring.
                type: integer
                default: 0
              nodesFailed:
                description: >-
                  How many nodes have failed, have stopped reporting, or were deleted while out of service.
                type: integer
              packageList:
                description: The packages of the spec as name:version, sorted and joined by commas.
                type: string
                default: ""
              installedPackages:
                description: >-
                  Every name|version that a selected node has an entry for, at any fleet size, and the spec's
                  version of those packages. Admission reads this to tell whether a package is gone.
                type: array
                x-kubernetes-list-type: atomic
                items: {type: string}
              conditions:
                description: >-
                  Ready, which is True when every selected node is complete, and one condition for each thing
                  that the rollout waits for or was stopped by.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type:
                      description: What the condition is about, such as Ready, RolloutStopped or DrainBlocked.
                      type: string
                    status:
                      description: Whether the condition is true.
                      type: string
                      enum: ["True", "False", Unknown]
                    reason:
                      description: The cause as one word, for programs.
                      type: string
                    message:
                      description: The cause as a sentence, with the nodes concerned.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that the condition was computed for.
                      type: integer
                      format: int64
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      type: string
                      format: date-time
              # The large maps are atomic, or managedFields would list each of their keys once more.
              nodeStatus:
                description: >-
                  The status of each selected node, in the same words as the field status. Left out for a
                  large fleet; each Node has its own in the label nodewright.nvidia.com/status_<name>.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties: {type: string}
              nodeState:
                description: >-
                  The state of each package, by node and then by name|version. Left out for a large fleet;
                  each Node has its own in the annotation nodewright.nvidia.com/nodeState_<name>.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      name:
                        description: The package's name.
                        type: string
                      version:
                        description: The package's version.
                        type: string
                      image:
                        description: The repository that the package came from.
                        type: string
                      containerSHA:
                        description: The digest that the spec pinned, if any.
                        type: string
                      stage:
                        description: >-
                          apply, upgrade, config, interrupt, post-interrupt, uninstall or
                          uninstall-interrupt.
                        type: string
                      state:
                        description: >-
                          The state of that stage: in_progress, complete, erroring, unknown, or skipped while
                          the package shares another package's interrupt.
                        type: string
                      restarts:
                        description: >-
                          Attempts at that stage that ran and failed. One that a shutdown interrupted is not
                          counted.
                        type: integer
                        format: int32
                      interruptPending:
                        description: The node still owes the package's own interrupt.
                        type: boolean
              nodeBootIds:
                description: The boot ID last seen on each node. Left out for a large fleet.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties: {type: string}
              nodePriority:
                description: >-
                  The selected nodes that hold a place, and when each was admitted. Left out for a large
                  batch.
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties: {type: string, format: date-time}
              nodeOrderOffset:
                description: >-
                  The next SKYHOOK_NODE_ORDER, less the size of nodePriority. Clearing both starts the
                  numbering again.
                type: integer
              configUpdates:
                description: The configMap keys of each package's latest configuration change.
                type: object
                additionalProperties:
                  type: array
                  items: {type: string}
              compartmentStatuses:
                description: >-
                  The progress of each compartment of the policy. Nodes that match no compartment, and all
                  nodes when there is no policy, are in __default__.
                type: object
                additionalProperties:
                  type: object
                  required: [matched, ceiling, inProgress, completed, progressPercent]
                  properties:
                    matched:
                      description: The number of nodes in the compartment.
                      type: integer
                    ceiling:
                      description: The most nodes that may hold a place at once, from the budget.
                      type: integer
                    inProgress:
                      description: The number of nodes whose status is in_progress.
                      type: integer
                    completed:
                      description: The number of complete nodes.
                      type: integer
                    progressPercent:
                      description: Complete nodes as a percentage of matched, rounded down.
                      type: integer
                    batchState:
                      description: >-
                        What sizes the next batch and what stops the rollout. Replacing this object resets it,
                        as "kubectl nodewright deployment-policy reset" does: a stop lifts, and failed nodes
                        try the failed stage again. Finished stages and reboots are not repeated.
                      type: object
                      properties:
                        currentBatch:
                          description: >-
                            The number of batches that have ended and been scored as passed or failed, plus
                            one.
                          type: integer
                        completedNodes:
                          description: Nodes that had completed when the last batch was scored.
                          type: integer
                        failedNodes:
                          description: Nodes that had failed when the last batch was scored.
                          type: integer
                        lastBatchSize:
                          description: The number of nodes scored in the last batch.
                          type: integer
                        lastBatchFailed:
                          description: The last batch fell short of batchThreshold.
                          type: boolean
                        consecutiveFailures:
                          description: Failed batches in a row.
                          type: integer
                        shouldStop:
                          description: >-
                            The compartment reached failureThreshold and admits no new node. Nodes that were
                            already admitted finish.
                          type: boolean
                        marker:
                          description: >-
                            A digest of the other fields. When it is gone or does not match, someone has reset
                            the compartment.
                          type: string
                    batch:
                      description: >-
                        The compartment's latest batch. Only the coordinator uses this; do not edit it.
                      type: object
                      properties:
                        id:
                          description: >-
                            The batch's ID. The NodeAssignment of each of its nodes has it in spec.places.
                          type: integer
                          format: int64
                        open:
                          description: The batch has not been scored yet.
                          type: boolean
                        size:
                          description: How many nodes have joined the batch.
                          type: integer
                          minimum: 0
                        resetID:
                          description: Nodes that failed in a batch with a lower ID get a retry.
                          type: integer
                          format: int64
                        cause:
                          description: What failed in the last failed batch.
                          type: string
                        drained:
                          description: With `verify.beforeWork`, a node that was drained for this revision has succeeded.
                          type: boolean
                        carried:
                          description: The members that it took over from the batch before, as they only waited for pods.
                          type: array
                          x-kubernetes-list-type: atomic
                          items: {type: string}
                        awaitedNodes:
                          description: >-
                            The nodes that caused the latest failed batches, if all of them only stopped
                            reporting or had failed under a previous operator. When they complete, a stopped
                            rollout continues.
                          type: array
                          x-kubernetes-list-type: atomic
                          items: {type: string}
                    soak:
                      description: >-
                        How far the compartment has proved the present revision. It is kept only if the policy
                        has after, soak or approval.
                      type: object
                      properties:
                        start:
                          description: When all of its nodes were complete, and the soak began.
                          type: string
                          format: date-time
                        passed:
                          description: It has been complete and has soaked, so those that come after it may start.
                          type: boolean
                        failed:
                          description: A node turned unhealthy or was deleted in the soak, which stopped the compartment.
                          type: boolean
                        nodes:
                          description: Up to 100 of the nodes that soak, and up to 100 more that are unhealthy, by name.
                          type: object
                          x-kubernetes-map-type: atomic
                          additionalProperties:
                            description: One node that soaks.
                            type: object
                            properties:
                              nodeUID:
                                description: The UID of its Node.
                                type: string
                              unhealthySince:
                                description: When it was first seen to be unhealthy, if it still is.
                                type: string
                                format: date-time
                              failure:
                                description: What was wrong with it, if it has failed the soak.
                                type: string
                    outages:
                      description: >-
                        Up to 256 nodes that are out of service for this resource's work, by name. If the Node
                        of one is deleted, it counts as failed.
                      type: object
                      x-kubernetes-map-type: atomic
                      additionalProperties:
                        description: One node that is out of service.
                        type: object
                        properties:
                          nodeUID:
                            description: The UID of its Node.
                            type: string
                          batch:
                            description: The ID of the batch in which its outcome counts.
                            type: integer
                            format: int64
                          lost:
                            description: >-
                              Its Node has been deleted. It keeps its place until the host is back or the
                              batches are reset.
                            type: boolean
              closedGates:
                description: What the MaintenancePolicy's gates last said, where that holds work back.
                type: object
                properties:
                  batches:
                    description: By compartment, why its next batch waits.
                    type: object
                    additionalProperties: {type: string}
                  nodes:
                    description: By node, why it may not be cordoned. At most 64 are listed.
                    type: object
                    additionalProperties: {type: string}
              notifications:
                description: The outbox for the MaintenancePolicy's notifications. Do not edit it.
                type: object
                properties:
                  pending:
                    description: Those that some receiver has yet to take, oldest first. At most 32 are kept.
                    type: array
                    items:
                      type: object
                      required: [id, event, message]
                      properties:
                        id: {description: The same in every attempt to send it., type: string}
                        event:
                          description: What has happened.
                          type: string
                          enum: [RolloutStarted, NodeFailed, RolloutStopped, ApprovalNeeded, RolloutComplete, DriftFound]
                        time: {description: When the coordinator saw it., type: string, format: date-time}
                        revision: {description: The resource's revision at that time., type: string}
                        compartment: {description: The compartment that it is about., type: string}
                        nodes: {description: The nodes that it is about., type: array, items: {type: string}}
                        message: {description: What has happened in a few sentences., type: string}
                        receivers: {description: Those that have yet to take it., type: array, items: {type: string}}
                  made: {description: How many notifications there have been., type: integer, format: int64}
                  dropped: {description: How many were pushed out by later ones., type: integer, format: int64}
                  announced:
                    description: What is no longer news.
                    type: object
                    properties:
                      revision: {description: The last that has started or been complete., type: string}
                      running: {description: That rollout is not complete yet., type: boolean}
                      failed: {description: The nodes that have failed., type: array, items: {type: string}}
                      drifted: {description: The nodes that have drifted., type: array, items: {type: string}}
                      stopped: {description: The compartments that have stopped., type: array, items: {type: string}}
                      unapproved:
                        description: The compartments that wait for an approval.
                        type: array
                        items: {type: string}
              rollout:
                description: What the coordinator must remember across restarts. Do not edit it.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  firstSeen:
                    description: When a coordinator first saw this resource.
                    type: string
                    format: date-time
                  revision:
                    description: The ControllerRevision of the last valid spec.
                    type: string
                  revisedAt:
                    description: When a coordinator first saw that revision. spec.preferIdleFor counts from then.
                    type: string
                    format: date-time
                  removing:
                    description: The resource is being deleted, and its batches run the uninstalls.
                    type: boolean
                  packageUID:
                    description: >-
                      The UID that steps see in SKYHOOK_RESOURCE_ID, if it is that of a legacy resource which
                      this one replaced.
                    type: string
                  approvals:
                    description: >-
                      By compartment, the name of the revision that is approved for it. "kubectl nodewright
                      approve" writes these, and the coordinator removes those of other revisions.
                    type: object
                    additionalProperties: {type: string}
                  imageRound:
                    description: Rises when tags are to be resolved again, with a new revision or a retry.
                    type: integer
                    format: int64
                  images:
                    description: By package, the digest that its tag is pinned to for this revision.
                    type: object
                    additionalProperties:
                      type: object
                      required: [digest]
                      properties:
                        digest:
                          description: What every node runs. For an image with several architectures, its index.
                          type: string
                        round:
                          description: The imageRound in which it was pinned. In another, the tag is resolved again.
                          type: integer
                          format: int64
                        resolvedBy:
                          description: The node that resolved the tag.
                          type: string
                        previousDigest:
                          description: What the tag was pinned to, before a retry or an edit found that it had moved.
                          type: string
                  lastBatchID:
                    description: The highest batch ID given out in any compartment.
                    type: integer
                    format: int64
                  admissions:
                    description: >-
                      The nodes that have a place, by name. If there are over 256, only those that have no
                      grant yet.
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        assignmentUID:
                          description: The NodeAssignment that the admission was decided on.
                          type: string
                        serial:
                          description: >-
                            The NodeAssignment's serial at that time. The admission is used up when the serial
                            increases.
                          type: integer
                          format: int64
                        compartment:
                          description: The compartment that the place counts against.
                          type: string
                        ifIdle:
                          description: The node was chosen for being idle, and evicts no job under this place.
                          type: boolean
                        order:
                          description: The node's SKYHOOK_NODE_ORDER.
                          type: integer
                          minimum: 0
                  inheritedGeneration:
                    description: >-
                      The metadata.generation at firstSeen, under which a previous operator left its markers
                      on the hosts.
                    type: integer
                    format: int64
                  inheritedConfigUpdates:
                    description: configUpdates as a previous operator left it, for nodes that are adopted later.
                    type: object
                    additionalProperties:
                      type: array
                      items: {type: string}
