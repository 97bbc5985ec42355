apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeassignments.nodewright.nvidia.com
spec:
  group: nodewright.nvidia.com
  scope: Cluster
  names:
    kind: NodeAssignment
    listKind: NodeAssignmentList
    plural: nodeassignments
    singular: nodeassignment
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Resource
          type: string
          jsonPath: .spec.grant.resource
        - name: Mode
          type: string
          jsonPath: .spec.grant.mode
        - name: Finished
          type: boolean
          jsonPath: .status.finished
        - name: Failed
          type: string
          jsonPath: .spec.places[*].failure
        - name: Waiting
          type: string
          jsonPath: .status.waiting.message
        - name: Agent
          type: string
          jsonPath: .status.agentVersion
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            The channel between the coordinator and one node's agent, named after the node. The coordinator
            creates and deletes it. Read it to see what a node is doing; do not edit it.
          required: [spec]
          properties:
            apiVersion:
              type: string
              description: The group and version of this object.
            kind:
              type: string
              description: The kind of this object.
            metadata:
              type: object
            spec:
              type: object
              description: What the coordinator allows and asks of the node.
              required: [nodeUID]
              properties:
                nodeUID:
                  type: string
                  description: >-
                    The Node that this object was made for. A Node that registers again gets a new assignment.
                places:
                  type: array
                  description: >-
                    The node's shares of interruption budgets, at most one for each resource.
                  items:
                    type: object
                    required: [resource, uid, compartment]
                    properties:
                      resource:
                        type: string
                        description: The resource's name.
                      uid:
                        type: string
                        description: The resource's UID.
                      compartment:
                        type: string
                        description: The compartment that the place counts against.
                      batch:
                        type: integer
                        format: int64
                        description: The ID of the batch in which the node's outcome counts.
                      order:
                        type: integer
                        format: int64
                        description: >-
                          The node's position in the rollout, which is the same in each of its grants.
                        minimum: 0
                      silentAt:
                        type: string
                        description: >-
                          A digest of the last report before the node stopped reporting, so that a new leader
                          need not wait for the deadline again.
                      failure:
                        type: string
                        description: >-
                          Why the node counts as failed, if it does.
                      repair:
                        type: boolean
                        description: >-
                          The node had finished, and was offered new work before its Node was Ready again, or it
                          was taken over with a cordon. It keeps the place even if its agent does not answer, and
                          windows and freezes do not hold for it.
                      noDrain:
                        type: boolean
                        description: The node is not drained under this place, so the limits do not count it.
                      ifIdle:
                        type: boolean
                        description: The node was chosen for being idle. Each of its grants says so.
                      settled:
                        type: boolean
                        description: >-
                          The node has finished and its Node has been Ready since. The place no longer counts
                          against the budget, and stays only until its batch is scored.
                serial:
                  type: integer
                  format: int64
                  description: Increases whenever `grant` changes or is withdrawn.
                  minimum: 0
                grant:
                  type: object
                  description: Permission to work on one resource.
                  required: [kind, resource, uid, mode]
                  properties:
                    kind:
                      type: string
                      description: The resource's kind, which decides the prefix of its keys.
                      enum: [NodeWright, Skyhook]
                    resource:
                      type: string
                      description: The resource's name.
                    uid:
                      type: string
                      description: The resource's UID.
                    packageUID:
                      type: string
                      description: >-
                        The UID that steps see in SKYHOOK_RESOURCE_ID, where that is the UID of a Skyhook
                        that the resource replaced.
                    generation:
                      type: integer
                      format: int64
                      description: The resource's generation, as steps see it in SKYHOOK_RESOURCE_ID.
                    revision:
                      type: string
                      description: >-
                        The ControllerRevision that holds the packages. With a `Remove` grant that has none,
                        the agent releases its place and runs nothing.
                    mode:
                      type: string
                      description: >-
                        `Run` works towards the revision. `Finish` lets running stages end and starts none.
                        `Pause` also stops the running ones. `Remove` runs the uninstalls of a deleted
                        resource and then releases the place.
                      enum: [Run, Finish, Pause, Remove]
                    compartment:
                      type: string
                      description: The compartment that the place counts against.
                    deselected:
                      type: boolean
                      description: >-
                        The resource no longer selects the node. The agent releases its place, unless it has
                        begun a stage since it took it.
                    noDrain:
                      type: boolean
                      description: The agent does what needs no drain, and gives its place back if more is left.
                    ifIdle:
                      type: boolean
                      description: If the drain finds a job, the agent evicts nothing and gives its place back.
                    order:
                      type: integer
                      format: int64
                      description: >-
                        The node's position in the rollout, from 0, which steps see as SKYHOOK_NODE_ORDER.
                      minimum: 0
                content:
                  type: object
                  description: What the grant's work needs besides its revision. It changes without a new grant.
                  properties:
                    revision:
                      type: string
                      description: The revision that this is for.
                    clearance:
                      type: object
                      description: What the MaintenancePolicy's gates say of the node's cordon.
                      properties:
                        required:
                          type: boolean
                          description: The agent must ask before it cordons the node.
                        granted:
                          type: string
                          format: date-time
                          description: The `clearanceAsked` that the gates have said yes to. It holds for a minute.
                        refused:
                          type: boolean
                          description: The agent gives its place back, unless it has begun a stage that needs a drain.
                    round:
                      type: integer
                      format: int64
                      description: The resource's `status.rollout.imageRound`.
                    images:
                      type: object
                      description: By package. One that is not listed has no pin yet, and needs no signature.
                      x-kubernetes-map-type: atomic
                      additionalProperties:
                        type: object
                        properties:
                          digest:
                            type: string
                            description: The digest that the package's tag is pinned to.
                          signedBy:
                            type: array
                            description: Public keys in PEM. One of them must have signed the image.
                            items: {type: string}
                    notAfter:
                      type: string
                      format: date-time
                      description: >-
                        When the window closes or a freeze begins. From then on, a visit that has disrupted
                        nothing gives its place back.
                    giveWay:
                      type: string
                      description: Why the node is to give its place back, if its drain still only waits.
                      enum: [ToOtherWork, InDeadlock]
                    successor:
                      type: string
                      description: >-
                        A resource that may take the drained node over. The agent keeps the cordon for a moment
                        after its work.
                    protectedPods:
                      type: array
                      description: The label selectors in the MaintenancePolicy's protectedPods.
                      items: &pod-selector
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            description: Labels that must all be present, with exactly these values.
                            additionalProperties: {type: string}
                          matchExpressions:
                            type: array
                            description: Tests that must all hold.
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string, description: The label to test.}
                                operator: {type: string, description: "In, NotIn, Exists or DoesNotExist."}
                                values: {type: array, items: {type: string}, description: For In and NotIn.}
                    values:
                      type: object
                      description: The pull secret, and the keys of Secrets and ConfigMaps that the packages name.
                      properties:
                        forChecks:
                          type: boolean
                          description: They are for the revisions in `checks`, and not for that of the grant.
                        source:
                          type: string
                          description: A digest of the node's key and those objects' versions.
                        sealed:
                          type: string
                          description: The values, sealed to `status.publicKey`, so that only the node can read them.
                    health:
                      type: object
                      description: What the node must show before its uncordon. What is missing has its default.
                      properties: &health
                        runtimeTaint:
                          type: string
                          description: The key of the runtime-required taint, unless that is the default.
                        rules:
                          type: object
                          description: >-
                            The MaintenancePolicy's `spec.health` as it applies to this node and this resource.
                          properties:
                            timeout: {type: string, description: How long the node may be unhealthy.}
                            volumeTimeout: {type: string, description: How long a reboot waits for volumes.}
                            allocatable:
                              type: string
                              enum: [Unchanged, Ignore]
                              description: Whether extended resources and devices must come back.
                            conditions:
                              type: array
                              description: Conditions that the Node must have.
                              items:
                                type: object
                                required: [type, status]
                                properties:
                                  type: {type: string, description: The condition's type.}
                                  status: {type: string, description: The status that it must have.}
                                  nodeSelector: &health-selector
                                    type: object
                                    description: A label selector, as in the MaintenancePolicy.
                                    x-kubernetes-map-type: atomic
                                    properties:
                                      matchLabels:
                                        type: object
                                        description: Labels that must all be present.
                                        additionalProperties: {type: string}
                                      matchExpressions:
                                        type: array
                                        description: Tests that must all hold.
                                        items:
                                          type: object
                                          required: [key, operator]
                                          properties:
                                            key: {type: string, description: The label to test.}
                                            operator: {type: string, description: The test.}
                                            values: {type: array, items: {type: string}, description: Its values.}
                            pods:
                              type: array
                              description: Pods that the node must have, and that must be Ready.
                              items:
                                type: object
                                required: [namespace, selector]
                                properties:
                                  namespace: {type: string, description: The pods' namespace.}
                                  selector: *health-selector
                                  nodeSelector: *health-selector
                useQueries:
                  type: array
                  description: The resources for which the agent is to report, in `status.uses`, what a drain would cost.
                  items:
                    type: object
                    required: [resource]
                    properties:
                      resource: {type: string, description: The resource's name.}
                      since: {type: string, format: date-time, description: When the coordinator first asked.}
                      protectedPods:
                        type: array
                        description: The resource's podNonInterruptLabels, and the MaintenancePolicy's protectedPods.
                        items: *pod-selector
                      drainConfig:
                        type: object
                        description: As in the resource. What is missing has its default.
                        properties:
                          disableEviction: {type: boolean, description: Pods are deleted, not evicted.}
                          deleteEmptyDirData: {type: boolean, default: true, description: Pods with an emptyDir may go.}
                          force: {type: boolean, description: Pods with no controller may go.}
                          ignoreDaemonSets: {type: boolean, default: true, description: The pods of DaemonSets stay.}
                          ignoreTolerantPods: {type: boolean, description: Pods that tolerate every taint stay.}
                          timeout: {type: string, description: How long the drain may take.}
                          gracePeriod: {type: string, description: How long each pod gets to shut down.}
                checks:
                  type: object
                  description: By resource, the packages whose checks the node may run while it is idle.
                  additionalProperties:
                    type: object
                    required: [uid, revision]
                    properties:
                      uid: {type: string, description: The resource's UID.}
                      packageUID: {type: string, description: As in the grant.}
                      revision: {type: string, description: The ControllerRevision that has the packages.}
                      packages:
                        type: object
                        description: By name.
                        additionalProperties:
                          type: object
                          required: [version]
                          properties:
                            version: {type: string, description: The package's version.}
                            interval: {type: string, description: How often. Absent means only when asked.}
                            digest:
                              type: string
                              description: The pin, for a node that has not installed it from this image.
                            signedBy:
                              type: array
                              description: Public keys in PEM. One of them must have signed the image.
                              items: {type: string}
                checksAsked:
                  type: object
                  description: By resource, an ID that the plugin changes to have the checks run now.
                  additionalProperties: {type: string}
                prefetch:
                  type: object
                  description: The node's turn is near, and it is to pull these images now.
                  properties:
                    revision: {type: string, description: The revision that they are for.}
                    images:
                      type: array
                      description: Those that the node will need, and that are known by their digest.
                      items:
                        type: object
                        required: [reference]
                        properties:
                          reference: {type: string, description: The image with its tag or its digest.}
                          version: {type: string, description: The package's version.}
                          digest: {type: string, description: The digest that the tag is pinned to.}
                          signedBy:
                            type: array
                            description: Public keys in PEM. One of them must have signed the image.
                            items: {type: string}
                soak:
                  type: object
                  description: While this is set, the node soaks, and its agent reports whether it keeps to these rules.
                  properties: *health
                requests:
                  type: array
                  description: >-
                    Edits of the agent's record, in ascending order of number. Each is applied exactly once,
                    and starts no work by itself.
                  items:
                    type: object
                    required: [number, type, resource]
                    properties:
                      keepDebts:
                        type: array
                        items: {type: string}
                        description: >-
                          For `SetState`: the packages that keep the owed interrupt that is in the agent's
                          record, and not the one in `entries`, because the node may have done it since.
                      source:
                        type: string
                        description: >-
                          A digest of the Node annotation that the coordinator made this request from, so that
                          one edit causes only one request.
                      number:
                        type: integer
                        format: int64
                        description: Higher than every earlier request's, and than `status.lastRequest`.
                        minimum: 1
                      type:
                        type: string
                        description: >-
                          `Retry` lets failed packages run again. `Reset` removes entries. `SetState`
                          overwrites entries. `Adopt` stores the previous operator's entries, unless the agent
                          has its own. `Reapply` has one version of one package applied again.
                        enum: [Retry, Reset, SetState, Adopt, Reapply]
                      resource:
                        type: string
                        description: The resource's name.
                      package:
                        type: string
                        description: Limits a `Reset` to one package.
                      version:
                        type: string
                        description: Limits a `Reset` to one version of that package.
                      entries:
                        type: array
                        description: The entries that `SetState` or `Adopt` stores.
                        items:
                          type: object
                          required: [name, version, stage, state]
                          properties:
                            name:
                              type: string
                              description: The package's key in the resource.
                            version:
                              type: string
                              description: The package's version in the resource.
                            image:
                              type: string
                              description: The repository that the last stage ran from.
                            containerSHA:
                              type: string
                              description: The digest that the resource pinned it to, if any.
                            stage:
                              type: string
                              description: The stage last begun.
                              enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                            state:
                              type: string
                              description: >-
                                The state of that stage. `erroring` means that its last attempt failed, and
                                `skipped` that its interrupt was merged into another package's.
                              enum: [in_progress, complete, erroring, skipped, unknown]
                            restarts:
                              type: integer
                              format: int64
                              description: Attempts at this stage that ran and failed.
                              minimum: 0
                            config:
                              type: object
                              description: A digest of each configMap value that `config` was last started
                                with.
                              additionalProperties:
                                type: string
                            interrupted:
                              type: boolean
                              description: >-
                                This version has had an interrupt, so the package's own is no longer owed.
                            changedKeys:
                              type: array
                              description: The configMap keys that changed since the last interrupt.
                              items:
                                type: string
                            rebootKeys:
                              type: array
                              description: >-
                                The changed keys that need a reboot, which stays owed if the key is removed.
                              items:
                                type: string
                            armedBootID:
                              type: string
                              description: >-
                                The boot in which the last stage before the interrupt ended. Any later boot
                                counts as the interrupt.
                            postInterruptOwed:
                              type: boolean
                              description: An interrupt has happened and `post-interrupt` has not passed since.
                            configDigest:
                              type: string
                              description: >-
                                One digest that replaces `config` in a report that would be too large.
                            reapplying:
                              type: boolean
                              description: >-
                                The stages are being repeated. If that is because the host booted, it causes
                                no further reboot.
                            inService: {type: boolean, description: It is a repair or an edit that has the stages repeated.}
                            drifted: {type: boolean, description: Its checks failed when they last ran at rest.}
                            reapplyAsked: {type: boolean, description: A user has asked for `apply` again.}
                            inputs:
                              type: string
                              description: >-
                                Digests of the version, `env`, `configMap` and image that the host has been
                                brought level with.
                            inputsAssumed:
                              type: boolean
                              description: No stage was seen to run with `inputs`.
                            noSteps:
                              type: object
                              description: The stages for which the image has no steps.
                              properties:
                                apply: {type: boolean, description: It has none for `apply`.}
                                upgrade: {type: boolean, description: It has none for `upgrade`.}
                                config: {type: boolean, description: It has none for `config`.}
                                postInterrupt: {type: boolean, description: It has none for `post-interrupt`.}
                            waiver:
                              type: string
                              description: >-
                                The inputs with which the checks passed before the first stage, so that no
                                interrupt is owed.
                            digest: {type: string, description: Of the image that its last stage ran from.}
                            revision: {type: string, description: The revision under which that stage ran.}
                            appliedAt:
                              type: string
                              format: date-time
                              description: When `apply`, `upgrade` or `config` last succeeded.
                            reboots:
                              type: integer
                              format: int64
                              minimum: 0
                              description: The reboots that were asked for on behalf of the package.
                      packageUID:
                        type: string
                        description: >-
                          For `Adopt`: the UID in the names of the interrupt markers on the host.
                      generation:
                        type: integer
                        format: int64
                        description: >-
                          For `Adopt`: the generation in those names.
                logQueries:
                  type: array
                  description: >-
                    Pages of the node's journal that `kubectl nodewright package logs` is waiting for, oldest
                    first. They do not affect the node's work.
                  maxItems: 8
                  items:
                    type: object
                    required: [id, resource, package]
                    properties:
                      id:
                        type: string
                        description: Names the answer in `status.logPages`.
                        maxLength: 64
                      resource:
                        type: string
                        description: The resource's name.
                        maxLength: 253
                      package:
                        type: string
                        description: The package's key in the resource.
                        maxLength: 253
                      stage:
                        type: string
                        description: Limits the page to one stage.
                        enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                      cursor:
                        type: string
                        description: The cursor of the previous page.
                        maxLength: 512
                      tail:
                        type: integer
                        format: int64
                        description: Without a cursor, how many lines before the end to start. All by default.
                        minimum: 0
                      wait:
                        type: boolean
                        description: >-
                          If there are no lines yet, the agent waits a while for some before it answers.
              x-kubernetes-validations:
                - rule: >-
                    !has(oldSelf.serial) || (has(self.serial) && self.serial >= oldSelf.serial)
                  message: spec.serial must not fall, or a finished grant could run again
            status:
              type: object
              x-kubernetes-map-type: atomic
              description: The agent's report on its node.
              properties:
                nodeUID:
                  type: string
                  description: The Node that the agent reports for. Absent until it has reported.
                bootID:
                  type: string
                  description: The boot in which the report was made.
                agentVersion:
                  type: string
                  description: The agent's version.
                protocol:
                  type: integer
                  format: int64
                  description: What the agent can do. The coordinator grants no work that needs more.
                  minimum: 0
                publicKey:
                  type: string
                  description: The key that values are sealed to. Its secret half never leaves the host.
                  maxLength: 64
                serial:
                  type: integer
                  format: int64
                  description: The last serial that the agent has accepted, or seen withdrawn.
                finished:
                  type: boolean
                  description: Nothing runs, and nothing will without a higher serial.
                drained:
                  type: boolean
                  description: The node has been drained, and that visit has not ended.
                soaking:
                  type: boolean
                  description: The agent watches the node's health, as `spec.soak` asks.
                soakFaults:
                  type: string
                  description: What it then finds wrong with the node.
                lastRequest:
                  type: integer
                  format: int64
                  description: The number of the last request that was carried out.
                beat:
                  type: integer
                  format: int64
                  description: >-
                    The heartbeat. It increases when the agent has had nothing else to report for a while.
                recordsLost:
                  type: integer
                  format: int64
                  minimum: 0
                  description: >-
                    How often the agent has lost its record in the middle of the present work.
                dueAfter:
                  type: string
                  description: >-
                    How long the agent may go without reporting during a grant before the node counts as
                    failed.
                waiting:
                  type: object
                  description: What the agent is waiting for.
                  properties:
                    reason:
                      type: string
                      description: The reason, as one word for programs.
                    message:
                      type: string
                      description: The reason, as a sentence.
                waitingSince:
                  type: string
                  description: When `waiting.reason` last changed, by the node's clock.
                  format: date-time
                uses:
                  type: array
                  description: The answers to `spec.useQueries`. They change at most once a minute.
                  items:
                    type: object
                    required: [resource]
                    properties:
                      resource: {type: string, description: The resource's name.}
                      gpus: {type: integer, format: int64, minimum: 0, description: The GPUs of all jobs.}
                      jobs:
                        type: array
                        description: Those that would hold up the drain, and then the largest.
                        maxItems: 16
                        items:
                          type: object
                          required: [namespace, pod]
                          properties:
                            namespace: {type: string, maxLength: 63, description: The job's namespace.}
                            pod: {type: string, maxLength: 253, description: One of its pods on the node.}
                            gang: {type: string, maxLength: 160, description: The name of its gang.}
                            blocks: {type: string, maxLength: 64, description: Why the drain would wait for it.}
                            gpus: {type: integer, format: int64, minimum: 0, description: Its GPUs on the node.}
                            start: {type: string, format: date-time, description: When it started on the node.}
                            ends: {type: string, format: date-time, description: By when its time limit ends it.}
                usesTime:
                  type: string
                  format: date-time
                  description: When those last changed, by the node's clock.
                timings:
                  type: array
                  description: Up to 32 measurements of the latest work, oldest first, for the coordinator's histograms.
                  items:
                    type: object
                    required: [number, type, resource]
                    properties:
                      number:
                        type: integer
                        format: int64
                        description: Increases by one with each measurement, so that each is counted once.
                      type:
                        type: string
                        description: >-
                          `Stage` is one attempt that ran to its end. `Drain` lasts from finding pods until the
                          last has gone. `Reboot` lasts from the request until the agent runs in the next boot.
                        enum: [Stage, Drain, Reboot]
                      resource:
                        type: string
                        description: The resource's name.
                      package:
                        type: string
                        description: The package's key, except for a drain.
                      stage:
                        type: string
                        description: Which stage, for a `Stage`.
                        enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                      failed:
                        type: boolean
                        description: The attempt failed, or the drain timed out.
                      duration:
                        type: string
                        description: How long it took.
                logPages:
                  type: array
                  description: The answers to `spec.logQueries`. Each is removed when its query is.
                  items:
                    type: object
                    required: [id]
                    properties:
                      id:
                        type: string
                        description: The query's ID.
                      lines:
                        type: array
                        description: The journal's entries, oldest first, with secret values masked.
                        items:
                          type: object
                          required: [text]
                          properties:
                            time:
                              type: string
                              description: When it was logged.
                              format: date-time
                            stage:
                              type: string
                              description: The stage that it is about, if any.
                              enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                            attempt:
                              type: integer
                              format: int64
                              description: The attempt that printed it. Absent for the agent's own messages.
                              minimum: 0
                            text:
                              type: string
                              description: The message, with control characters escaped.
                      cursor:
                        type: string
                        description: Where the next page starts.
                      more:
                        type: boolean
                        description: The page was full.
                      error:
                        type: string
                        description: Why the journal could not be read.
                      expired:
                        type: boolean
                        description: The query was not withdrawn within a minute, and the lines were dropped.
                resources:
                  type: array
                  description: Progress for each resource that has had work here.
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        type: string
                        description: The resource's name.
                      uid:
                        type: string
                        description: The resource's UID in its last grant.
                      revision:
                        type: string
                        description: The revision that the agent last worked towards.
                      untouched:
                        type: boolean
                        description: >-
                          No stage or interrupt has begun since the node took its place, or the one that it has returned.
                      returned:
                        type: boolean
                        description: The node gave its last place back with work left that it was not allowed to do.
                      needsDrain:
                        type: boolean
                        description: The node has been disrupted, and has ended a grant that allows no further drain.
                      missedDeadline:
                        type: string
                        format: date-time
                        description: The `spec.content.notAfter` that was the reason for that, if it was.
                      onlyWaits:
                        type: boolean
                        description: The drain is held up, and the node could still give its place back.
                      stranded:
                        type: array
                        description: The namespaces of pods that this drain has evicted, and that no node takes.
                        maxItems: 32
                        items: {type: string, maxLength: 63}
                      deadlocks:
                        type: integer
                        format: int64
                        minimum: 0
                        description: How often the node has given way to another drain for that, under this revision.
                      resting:
                        type: boolean
                        description: It has done so just now, and is not admitted while another node drains.
                      lingers:
                        type: boolean
                        description: The work is done, and the cordon stays a moment for `spec.content.successor`.
                      cost:
                        type: object
                        description: What this revision has cost on the node.
                        properties:
                          idleGPUTime: {type: string, description: GPUs that the cordon kept idle times how long.}
                          idleGPUs: {type: integer, format: int64, minimum: 0, description: Those idle since.}
                          since: {type: string, format: date-time, description: Up to when that time is counted.}
                          evictedGPUs: {type: integer, format: int64, minimum: 0, description: Those of evicted jobs.}
                          evictedJobs:
                            type: array
                            description: The first of those jobs, by namespace and gang or pod.
                            maxItems: 16
                            items: {type: string, maxLength: 320}
                      holdsPlace:
                        type: boolean
                        description: >-
                          The node has accepted work and has not yet released its place. It may be cordoned.
                      compartment:
                        type: string
                        description: The compartment that the place counts against.
                      entries:
                        type: array
                        description: One entry for each version of each package on the node.
                        items:
                          type: object
                          required: [name, version, stage, state]
                          properties:
                            name:
                              type: string
                              description: The package's key in the resource.
                            version:
                              type: string
                              description: The package's version in the resource.
                            image:
                              type: string
                              description: The repository that the last stage ran from.
                            containerSHA:
                              type: string
                              description: The digest that the resource pinned it to, if any.
                            stage:
                              type: string
                              description: The stage last begun.
                              enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                            state:
                              type: string
                              description: >-
                                The state of that stage. `erroring` means that its last attempt failed, and
                                `skipped` that its interrupt was merged into another package's.
                              enum: [in_progress, complete, erroring, skipped, unknown]
                            restarts:
                              type: integer
                              format: int64
                              description: Attempts at this stage that ran and failed.
                              minimum: 0
                            config:
                              type: object
                              description: A digest of each configMap value that `config` was last started
                                with.
                              additionalProperties:
                                type: string
                            interrupted:
                              type: boolean
                              description: >-
                                This version has had an interrupt, so the package's own is no longer owed.
                            changedKeys:
                              type: array
                              description: The configMap keys that changed since the last interrupt.
                              items:
                                type: string
                            rebootKeys:
                              type: array
                              description: >-
                                The changed keys that need a reboot, which stays owed if the key is removed.
                              items:
                                type: string
                            armedBootID:
                              type: string
                              description: >-
                                The boot in which the last stage before the interrupt ended. Any later boot
                                counts as the interrupt.
                            postInterruptOwed:
                              type: boolean
                              description: An interrupt has happened and `post-interrupt` has not passed since.
                            configDigest:
                              type: string
                              description: >-
                                One digest that replaces `config` in a report that would be too large.
                            reapplying:
                              type: boolean
                              description: >-
                                The stages are being repeated. If that is because the host booted, it causes
                                no further reboot.
                            inService: {type: boolean, description: It is a repair or an edit that has the stages repeated.}
                            drifted: {type: boolean, description: Its checks failed when they last ran at rest.}
                            reapplyAsked: {type: boolean, description: A user has asked for `apply` again.}
                            inputs:
                              type: string
                              description: >-
                                Digests of the version, `env`, `configMap` and image that the host has been
                                brought level with.
                            inputsAssumed:
                              type: boolean
                              description: No stage was seen to run with `inputs`.
                            noSteps:
                              type: object
                              description: The stages for which the image has no steps.
                              properties:
                                apply: {type: boolean, description: It has none for `apply`.}
                                upgrade: {type: boolean, description: It has none for `upgrade`.}
                                config: {type: boolean, description: It has none for `config`.}
                                postInterrupt: {type: boolean, description: It has none for `post-interrupt`.}
                            waiver:
                              type: string
                              description: >-
                                The inputs with which the checks passed before the first stage, so that no
                                interrupt is owed.
                            digest: {type: string, description: Of the image that its last stage ran from.}
                            revision: {type: string, description: The revision under which that stage ran.}
                            appliedAt:
                              type: string
                              format: date-time
                              description: When `apply`, `upgrade` or `config` last succeeded.
                            reboots:
                              type: integer
                              format: int64
                              minimum: 0
                              description: The reboots that were asked for on behalf of the package.
                      failures:
                        type: array
                        description: >-
                          The packages that have failed. They run again only after a retry or with a new
                          revision.
                        items:
                          type: object
                          required: [reason, message]
                          properties:
                            reason:
                              type: string
                              description: The kind of failure, in one word.
                            message:
                              type: string
                              description: The failure in a sentence.
                            package:
                              type: string
                              description: The package's key.
                            version:
                              type: string
                              description: The package's version.
                            stage:
                              type: string
                              description: The stage that failed.
                              enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                            step:
                              type: string
                              description: The step that failed, if one did.
                            exitCode:
                              type: integer
                              format: int64
                              description: The step's exit code, or 128 plus the signal that ended it.
                            output:
                              type: array
                              description: The step's last lines of output, with secret values masked.
                              items:
                                type: string
                      running:
                        type: array
                        description: The stages that are running.
                        items:
                          type: object
                          required: [package, stage]
                          properties:
                            package:
                              type: string
                              description: The package's key.
                            version:
                              type: string
                              description: The package's version.
                            stage:
                              type: string
                              description: The stage that runs.
                              enum: [apply, upgrade, config, interrupt, post-interrupt, uninstall, uninstall-interrupt]
                            attempt:
                              type: integer
                              format: int64
                              description: Which attempt at the stage this is, from 1.
                              minimum: 0
                            start:
                              type: string
                              description: When the attempt began, by the node's clock.
                              format: date-time
                      checks:
                        type: array
                        description: What the checks of each package last found, outside their stages.
                        items:
                          type: object
                          required: [package, version, verdict]
                          properties:
                            package: {type: string, description: The package's name.}
                            version: {type: string, description: Its version.}
                            verdict:
                              type: string
                              description: Only `Failed` says that the host is not as it should be.
                              enum: [Passed, Failed, Error, NotCheckable]
                            beforeWork:
                              type: string
                              description: >-
                                The inputs that were about to be installed. Absent if the package was
                                installed.
                            step: {type: string, description: The check that did not pass.}
                            message: {type: string, description: Why it did not.}
                            output: {type: string, description: Its last line.}
                            time:
                              type: string
                              format: date-time
                              description: >-
                                When it ended, by the node's clock. A later check that finds the same changes
                                this only if it was asked for.
                      checksAnswered:
                        type: string
                        description: The last ID in the spec's `checksAsked` that has been carried out.
                      lastProgress:
                        type: string
                        format: date-time
                        description: >-
                          When an image pull, a drain, a stage or an interrupt last finished, by the node's
                          clock.
                      resolved:
                        type: object
                        description: What the node has found tags to stand for, until it has seen their pins.
                        properties:
                          round:
                            type: integer
                            format: int64
                            description: The `spec.content.round` in which it resolved them.
                          digests:
                            type: object
                            description: By package.
                            additionalProperties: {type: string}
                      workStart:
                        type: string
                        description: When the last continuous period of work began, by the node's clock.
                        format: date-time
                      workEnd:
                        type: string
                        description: >-
                          When that period ended, by completion, failure or a pause. Absent while it lasts.
                        format: date-time
                      clearanceAsked:
                        type: string
                        description: When the agent asked whether the gates let it cordon the node.
                        format: date-time
                      drainStart:
                        type: string
                        description: When the unfinished drain first found pods.
                        format: date-time
                      events:
                        type: array
                        description: >-
                          The last four events on the node, which the coordinator publishes as Kubernetes
                          events.
                        items:
                          type: object
                          required: [time, reason, message]
                          properties:
                            time:
                              type: string
                              description: When it happened. Each event has a later time than the one before.
                              format: date-time
                            reason:
                              type: string
                              description: "`PodsRemoved`, `CordonRestored` or `CordonCeded`."
                            message:
                              type: string
                              description: The event's text.
                      blockers:
                        type: array
                        description: The first pods that block the drain.
                        items:
                          type: object
                          required: [namespace, name, reason]
                          properties:
                            namespace:
                              type: string
                              description: The pod's namespace.
                            name:
                              type: string
                              description: The pod's name.
                            reason:
                              type: string
                              description: >-
                                `PodDisruptionBudget`, `EvictionRefused`, `UnmanagedPod`, `EmptyDirData`,
                                `PodStuckTerminating` or `NonInterruptPod`.
                            detail:
                              type: string
                              description: More on the cause, such as the API server's answer.
