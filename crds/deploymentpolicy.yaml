# The DeploymentPolicy kind: batch sizes and failure limits.
#
# The schema holds types, ranges and defaults. Rules that relate one field to another are in
# admission.yaml. After editing this file, run crds/derive-legacy.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymentpolicies.nodewright.nvidia.com
spec:
  group: nodewright.nvidia.com
  scope: Cluster
  names:
    kind: DeploymentPolicy
    listKind: DeploymentPolicyList
    plural: deploymentpolicies
    singular: deploymentpolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: >-
          A DeploymentPolicy divides nodes into compartments, and says for each how large its batches are and
          when failures stop it. A NodeWright names it in spec.deploymentPolicy. Resources that name the same
          policy do not share a budget: each keeps its own batches, in its own status.
        type: object
        required: [spec]
        properties:
          apiVersion:
            description: Always nodewright.nvidia.com/v1alpha1.
            type: string
          kind:
            description: Always DeploymentPolicy.
            type: string
          metadata:
            type: object
          spec:
            description: The compartments. They roll out in parallel, unless one is to come after another.
            type: object
            required: [default]
            properties:
              default:
                description: The compartment of the nodes that match no other. Status calls it __default__.
                type: object
                required: [budget, strategy]
                properties:
                  budget: &budget
                    description: >-
                      The ceiling: the most nodes of the compartment that may hold a place at once, whatever
                      the strategy. A failed node keeps its place. Set exactly one of count and percent.
                    type: object
                    properties:
                      count:
                        description: A number of nodes.
                        type: integer
                        minimum: 1
                      percent:
                        description: A share of the compartment's nodes, rounded down, and always at least one node.
                        type: integer
                        minimum: 1
                        maximum: 100
                  strategy:
                    description: >-
                      How batches grow, up to the budget, and when failures stop them. Set exactly one of
                      fixed, linear and exponential; "fixed: {}" takes the defaults.
                    type: object
                    properties: &strategies
                      fixed:
                        description: Every batch has initialBatch nodes.
                        type: object
                        properties: &batching
                          initialBatch:
                            description: The number of nodes in the first batch.
                            type: integer
                            minimum: 1
                            default: 1
                          batchThreshold:
                            description: The percentage of a batch's nodes that must succeed for the batch to pass.
                            type: integer
                            minimum: 1
                            maximum: 100
                            default: 100
                          failureThreshold:
                            description: >-
                              The number of failed batches in a row after which the compartment admits no new
                              node. Without it, the rollout goes on until failed nodes fill the budget.
                            type: integer
                            minimum: 1
                          safetyLimit:
                            description: >-
                              Once this percentage of the compartment's nodes is complete or failed, failed
                              batches no longer stop or slow the rollout. At 100 they always do.
                            type: integer
                            minimum: 1
                            maximum: 100
                            default: 100
                      linear:
                        description: Each batch has delta more nodes than the last, or delta fewer after a failed one.
                        type: object
                        properties:
                          <<: *batching
                          delta:
                            description: The number of nodes by which a batch grows or shrinks.
                            type: integer
                            minimum: 1
                            default: 1
                      exponential:
                        description: >-
                          Each batch is the last one multiplied by growthFactor, or divided by it after a
                          failed one.
                        type: object
                        properties:
                          <<: *batching
                          growthFactor:
                            description: The factor by which a batch grows or shrinks.
                            type: integer
                            minimum: 2
                            default: 2
                  after: &after
                    description: >-
                      Up to 100 compartments that must be complete, and have soaked, before this one starts.
                      One that has no node proves nothing, and is waited for. spec.default is __default__.
                    type: array
                    x-kubernetes-list-type: atomic
                    items: {type: string}
                  soak: &soak
                    description: >-
                      How long the compartment's nodes must stay healthy once all are complete, such as 24h.
                      A node that turns unhealthy before then stops the compartment.
                    type: string
                  approval: &approval
                    description: >-
                      With Manual, the compartment starts on a revision only after "kubectl nodewright approve".
                    type: string
                    enum: [Automatic, Manual]
                    default: Automatic
              compartments:
                description: >-
                  Groups of nodes with a budget and a strategy of their own. A node that matches several goes
                  to the one with the safest strategy (fixed, linear, exponential, none), then the smallest
                  ceiling, then the first name. The order of this list does not matter.
                type: array
                items:
                  type: object
                  required: [name, selector, budget]
                  properties:
                    name:
                      description: The compartment's name in status and metrics. Unique, and not __default__.
                      type: string
                      minLength: 1
                    selector:
                      description: >-
                        The compartment's nodes, among those that the resource selects. Empty matches them
                        all. No two compartments may have the same selector.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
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
                    budget: *budget
                    strategy:
                      description: >-
                        How batches grow, up to the budget, and when failures stop them. Set exactly one of
                        fixed, linear and exponential. The default compartment's strategy is not inherited:
                        with none, batches are as large as the budget allows and no failure limit applies.
                      type: object
                      properties: *strategies
                    after: *after
                    soak: *soak
                    approval: *approval
              stopScope:
                description: >-
                  With Rollout, no compartment admits a node while one is stopped, or while failed nodes use
                  up the whole budget of one. With Compartment, the others go on.
                type: string
                enum: [Compartment, Rollout]
                default: Compartment
              resetBatchStateOnCompletion:
                description: >-
                  Whether batch sizes and failure counts are reset when a rollout completes and when an edit
                  makes a new revision. A resource can override this in spec.deploymentPolicyOptions.
                type: boolean
                default: true
