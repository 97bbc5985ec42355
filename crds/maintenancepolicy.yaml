# The MaintenancePolicy kind: the cluster's rules for maintenance.
#
# The selectors' syntax is checked in admission.yaml. The coordinator checks everything again, and time zones too.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenancepolicies.nodewright.nvidia.com
spec:
  group: nodewright.nvidia.com
  scope: Cluster
  names:
    kind: MaintenancePolicy
    listKind: MaintenancePolicyList
    plural: maintenancepolicies
    singular: maintenancepolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          The MaintenancePolicy holds for every NodeWright and Skyhook, on top of its own budget or
          DeploymentPolicy. A cluster has one at most, named default. While it cannot be used, no node starts.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: self.metadata.name == 'default'
          message: "metadata.name: must be default, since a cluster has one MaintenancePolicy"
        properties:
          apiVersion:
            description: Always nodewright.nvidia.com/v1alpha1.
            type: string
          kind:
            description: Always MaintenancePolicy.
            type: string
          metadata:
            type: object
          spec:
            description: The rules. A visit to a node is disruptive if the node is drained for it.
            type: object
            properties:
              limits:
                description: >-
                  Bounds on the nodes that are unavailable: those in a disruptive visit, cordoned by anyone, or
                  not Ready. No visit begins that would pass one. New nodes are not counted. Nodes of the control
                  plane go one at a time, unless a limit is named control-plane.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                  - rule: has(self.maxUnavailable) || has(self.maxDomains)
                    message: set maxUnavailable, or maxDomains
                  - rule: has(self.topologyKey) || !has(self.maxDomains)
                    message: maxDomains needs topologyKey, the label that names a node's domain
                  properties:
                    name: &name
                      description: The name that messages give it.
                      type: string
                      minLength: 1
                      maxLength: 63
                    nodeSelector:
                      description: >-
                        The nodes that it counts. The default is all nodes, or for the limit named control-plane,
                        those of the control plane.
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
                    maxUnavailable:
                      description: >-
                        A count, or a percentage such as "10%", which is rounded down to at least one node. With
                        topologyKey it holds for each domain.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 2147483647
                      pattern: ^(100%|[1-9][0-9]?%|[1-9][0-9]{0,8})$
                    topologyKey:
                      description: >-
                        The label whose value names a node's failure domain, such as its rack. The nodes that lack
                        it are one domain.
                      type: string
                      minLength: 1
                      maxLength: 317
                    maxDomains:
                      description: The most domains that may have an unavailable node at once.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
              windows:
                description: >-
                  If any window selects a node, a disruptive visit to it starts only inside one of those. New nodes
                  and urgent resources pass.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name, start, duration]
                  properties:
                    name: *name
                    nodeSelector: &nodes
                      description: The nodes that it holds for. The default is all nodes.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties: *selector
                    days:
                      description: The days on which it opens. The default is every day.
                      type: array
                      minItems: 1
                      maxItems: 7
                      items:
                        type: string
                        enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]
                    weeks:
                      description: >-
                        Which of those days in the month: 2 with Sat is the second Saturday, and -1 the last. The
                        default is every week.
                      type: array
                      minItems: 1
                      maxItems: 6
                      items:
                        type: integer
                        minimum: -1
                        maximum: 5
                        x-kubernetes-validations:
                        - {rule: self != 0, message: "must be 1 to 5, or -1 for the last"}
                    start:
                      description: >-
                        The time of day at which it opens, such as "02:00". If daylight saving skips that time, it
                        opens at the next that exists. If it repeats it, it opens at the first.
                      type: string
                      pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                    duration:
                      description: How long it stays open, such as 90m or 40h, from 1s to 744h.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                      x-kubernetes-validations:
                      - rule: duration(self) >= duration('1s') && duration(self) <= duration('744h')
                        message: must be from 1s to 744h
                    timeZone:
                      description: A name of the IANA database, such as Europe/Berlin. The default is UTC.
                      type: string
                      minLength: 1
                      maxLength: 100
              freezes:
                description: Times in which no work starts on a node. New nodes and urgent resources pass.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name, from, until]
                  x-kubernetes-validations:
                  - {rule: self.until > self.from, message: until must be later than from}
                  properties:
                    name: *name
                    nodeSelector: *nodes
                    from:
                      description: When it begins, such as "2026-12-20T00:00:00Z".
                      type: string
                      format: date-time
                    until:
                      description: When it ends.
                      type: string
                      format: date-time
              protectedPods:
                description: >-
                  Pods that no drain evicts. They count for every resource as if they matched its
                  podNonInterruptLabels.
                type: array
                maxItems: 32
                x-kubernetes-list-type: atomic
                items:
                  type: object
                  minProperties: 1
                  properties: *selector
              health:
                description: >-
                  After a disruptive visit a node stays cordoned until it is Ready in its present boot, has no new
                  taint and no quarantine, and meets these rules.
                type: object
                properties:
                  timeout:
                    description: How long a node may be unhealthy before it counts as failed. The default is 10m.
                    type: string
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                    x-kubernetes-validations: &health-timeout
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                      message: must be from 1s to 24h
                  volumeTimeout:
                    description: How long a reboot waits for the drained pods' volumes to detach. The default is 5m.
                    type: string
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                    x-kubernetes-validations: *health-timeout
                  allocatable:
                    description: >-
                      Unchanged, the default, requires as many of each extended resource, such as nvidia.com/gpu,
                      and of each DRA driver's devices as before the visit. A resource may override this.
                    type: string
                    enum: [Unchanged, Ignore]
                  conditions:
                    description: Conditions that the Node must have.
                    type: array
                    maxItems: 32
                    x-kubernetes-list-type: atomic
                    items:
                      type: object
                      required: [type, status]
                      properties:
                        type:
                          description: The condition's type, such as GpuNvlinkWatch.
                          type: string
                          minLength: 1
                          maxLength: 316
                        status:
                          description: The status that it must have, "True" or "False".
                          type: string
                          pattern: ^(True|False)$
                        nodeSelector: *nodes
                  pods:
                    description: Pods that the node must have. Each that matches must be Ready in the present boot.
                    type: array
                    maxItems: 32
                    x-kubernetes-list-type: atomic
                    items:
                      type: object
                      required: [namespace, selector]
                      properties:
                        namespace:
                          description: The pods' namespace.
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        selector:
                          description: The pods' labels.
                          type: object
                          minProperties: 1
                          x-kubernetes-map-type: atomic
                          properties: *selector
                        nodeSelector: *nodes
              gates:
                description: >-
                  Servers that are asked before each batch, and for each node before its cordon. All must say yes.
                  An error is a wait.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                  - {rule: has(self.http) != has(self.prometheus), message: set either http or prometheus}
                  properties:
                    name: *name
                    http:
                      description: >-
                        Gets a JSON POST that names the resource, the revision and the nodes. A status of 2xx lets
                        them go.
                      type: object
                      x-kubernetes-validations: &one-url
                      - {rule: has(self.url) != has(self.urlSecretRef), message: set either url or urlSecretRef}
                      properties:
                        url: &url
                          description: The server's address, with http:// or https://. No redirect is followed.
                          type: string
                          maxLength: 2048
                          pattern: ^https?://[!-"$-.0->@-~][!-~]*$
                        urlSecretRef: &url-secret
                          description: A Secret in the coordinator's namespace that holds the address, in place of url.
                          type: object
                          required: [name]
                          properties:
                            name: &secret-name {description: The Secret's name., type: string, minLength: 1, maxLength: 253}
                            key: {description: The key of the address. The default is url., type: string, minLength: 1, maxLength: 253}
                        secretRef: &credentials
                          description: >-
                            A Secret in the coordinator's namespace with a bearer token, or with username and
                            password. It may also have ca.crt, and tls.crt with tls.key.
                          type: object
                          required: [name]
                          properties:
                            name: *secret-name
                            key: {description: The key of the token. The default is token., type: string, minLength: 1, maxLength: 253}
                    prometheus:
                      description: Lets the nodes go while the query returns no sample.
                      type: object
                      required: [query]
                      x-kubernetes-validations: *one-url
                      properties:
                        url: *url
                        urlSecretRef: *url-secret
                        secretRef: *credentials
                        query:
                          description: An instant query, such as ALERTS{severity="critical"}.
                          type: string
                          minLength: 1
                          maxLength: 4096
                    timeout:
                      description: How long an answer may take, from 1s to 20s.
                      type: string
                      default: 10s
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                      x-kubernetes-validations:
                      - rule: duration(self) >= duration('1s') && duration(self) <= duration('20s')
                        message: must be from 1s to 20s
                    interval:
                      description: How soon it is asked again while it is closed, from 1s to 1h.
                      type: string
                      default: 10s
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                      x-kubernetes-validations:
                      - rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
                        message: must be from 1s to 1h
                    skipNewNodes:
                      description: Do not ask it if all of the nodes still have the runtime-required taint.
                      type: boolean
              notifications:
                description: >-
                  Receivers that are told of rollouts, at least once. One that is slow or dead holds nothing up.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name, format]
                  x-kubernetes-validations: *one-url
                  properties:
                    name: *name
                    format:
                      description: Slack for an incoming webhook, or CloudEvents for version 1.0 in structured mode.
                      type: string
                      enum: [Slack, CloudEvents]
                    url: *url
                    urlSecretRef: *url-secret
                    secretRef: *credentials
                    events:
                      description: What it is told of. The default is all.
                      type: array
                      minItems: 1
                      maxItems: 6
                      items:
                        type: string
                        enum: [RolloutStarted, NodeFailed, RolloutStopped, ApprovalNeeded, RolloutComplete, DriftFound]
          status:
            description: Written by the coordinator.
            type: object
            properties:
              failingReceivers:
                description: For each receiver of notifications whose last attempt failed, why.
                type: object
                additionalProperties: {type: string}
              observedGeneration:
                description: The generation that this status is about.
                type: integer
                format: int64
              conditions:
                description: Ready is False if the policy cannot be used, or if a node's calendar never opens.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {description: The condition's name., type: string}
                    status: {description: True or False., type: string}
                    reason: {description: One word for the cause., type: string}
                    message: {description: The cause in a sentence., type: string}
                    observedGeneration: {description: The generation that it is about., type: integer, format: int64}
                    lastTransitionTime: {description: When its status last changed., type: string, format: date-time}
