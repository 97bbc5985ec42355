# Prometheus rules. The file is also the `spec` of a PrometheusRule.
# Each takes the maximum over the replicas, so that an alert does not depend on which one leads.
groups:
- name: nodewright
  rules:
  - alert: NodeWrightCoordinatorDown
    expr: absent(nodewright_coordinator_synced == 1)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: No coordinator leads and follows the cluster, or none can be scraped.
      description: No further node starts, and the other alerts cannot be trusted. Read the coordinator's log.

  - alert: NodeWrightNodeDown
    expr: |
      max by (nodewright_name, reason) (nodewright_waiting_nodes{
        reason=~"AgentSilent|WaitingForNodeReady|NodeUnhealthy"
      }) > 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: "Nodes of {{ $labels.nodewright_name }} have not come back: {{ $value }}, with {{ $labels.reason }}."
      description: Run kubectl nodewright why {{ $labels.nodewright_name }}

  - alert: NodeWrightNodeFailed
    expr: max by (nodewright_name) (nodewright_node_status_count{status="erroring"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Nodes of {{ $labels.nodewright_name }} have failed, and may be cordoned: {{ $value }}."
      description: Run kubectl nodewright why {{ $labels.nodewright_name }}

  - alert: NodeWrightRolloutStopped
    expr: max by (nodewright_name, compartment_name) (nodewright_rollout_should_stop) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: Failures have stopped {{ $labels.nodewright_name }} in {{ $labels.compartment_name }}.
      description: Mend the cause, then run kubectl nodewright retry {{ $labels.nodewright_name }}

  - alert: NodeWrightDrifted
    expr: max by (nodewright_name, package_name) (nodewright_package_check_nodes{result="drifted"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Nodes have drifted from {{ $labels.package_name }} of {{ $labels.nodewright_name }}: {{ $value }}."
      description: Run kubectl nodewright report {{ $labels.nodewright_name }}

  - alert: NodeWrightCheckError
    expr: max by (nodewright_name, package_name) (nodewright_package_check_nodes{result="error"}) > 0
    for: 2h
    labels: {severity: warning}
    annotations:
      summary: "Nodes cannot check {{ $labels.package_name }} of {{ $labels.nodewright_name }}: {{ $value }}."
      description: Run kubectl nodewright verify {{ $labels.nodewright_name }}

  # Left out: what passes by itself, what someone has chosen, and what the alerts above report.
  - alert: NodeWrightRolloutBlocked
    expr: |
      max by (nodewright_name, reason) (nodewright_waiting_nodes{
        reason!~"PullingImage|Draining|Rebooting|Working|WaitingForPlace|WaitingForBatch",
        reason!~"WaitingForEarlierResource|NodeBusy|Paused|Disabled|Ignored",
        reason!~"AgentSilent|WaitingForNodeReady|NodeUnhealthy|StepFailed|RolloutStopped"
      }) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Nodes of {{ $labels.nodewright_name }} are held up by {{ $labels.reason }}: {{ $value }}."
      description: Run kubectl nodewright why {{ $labels.nodewright_name }}

  - alert: NodeWrightRolloutStalled
    expr: |
      max by (nodewright_name) (nodewright_status{status="in_progress"}) > 0
      unless max by (nodewright_name) (changes(nodewright_rollout_completed[10m])) > 0
    for: 4h
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.nodewright_name }} is in progress, but no node has finished for four hours."
      description: Run kubectl nodewright status {{ $labels.nodewright_name }}
