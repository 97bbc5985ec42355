# For `promtool test rules`. Samples are a minute apart.
rule_files: [../../../packaging/monitoring/alerts.yaml]
tests:
- name: a standby does not count as a leader, and a change of leader is no outage
  interval: 1m
  input_series:
  - {series: 'nodewright_coordinator_synced{pod="a"}', values: 1x4 0x25}
  - {series: 'nodewright_coordinator_synced{pod="b"}', values: 0x6 1x7 0x15}
  alert_rule_test:
  - {alertname: NodeWrightCoordinatorDown, eval_time: 6m}
  - {alertname: NodeWrightCoordinatorDown, eval_time: 14m}
  - alertname: NodeWrightCoordinatorDown
    eval_time: 21m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: No coordinator leads and follows the cluster, or none can be scraped.
        description: No further node starts, and the other alerts cannot be trusted. Read the coordinator's log.

- name: each reason has one alert at most, and routine waits have none
  interval: 1m
  input_series:
  - {series: 'nodewright_waiting_nodes{nodewright_name="tune",reason="AgentSilent"}', values: 1x40}
  - {series: 'nodewright_waiting_nodes{nodewright_name="tune",reason="PodDisruptionBudget"}', values: 2x40}
  - {series: 'nodewright_waiting_nodes{nodewright_name="tune",reason="ImagePullFailed"}', values: 0x40}
  - {series: 'nodewright_waiting_nodes{nodewright_name="tune",reason="WaitingForBatch"}', values: 9x40}
  - {series: 'nodewright_waiting_nodes{nodewright_name="next",reason="Paused"}', values: 9x40}
  alert_rule_test:
  - {alertname: NodeWrightNodeDown, eval_time: 14m}
  - {alertname: NodeWrightRolloutBlocked, eval_time: 29m}
  - alertname: NodeWrightNodeDown
    eval_time: 31m
    exp_alerts:
    - exp_labels: {severity: critical, nodewright_name: tune, reason: AgentSilent}
      exp_annotations:
        summary: "Nodes of tune have not come back: 1, with AgentSilent."
        description: Run kubectl nodewright why tune
  - alertname: NodeWrightRolloutBlocked
    eval_time: 31m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: tune, reason: PodDisruptionBudget}
      exp_annotations:
        summary: "Nodes of tune are held up by PodDisruptionBudget: 2."
        description: Run kubectl nodewright why tune

- name: a failure and a stop fire across a change of leader, and end with a retry
  interval: 1m
  input_series:
  - {series: 'nodewright_node_status_count{pod="a",nodewright_name="tune",status="erroring"}', values: 1 1 1 stale}
  - {series: 'nodewright_node_status_count{pod="b",nodewright_name="tune",status="erroring"}', values: _x3 1x4 0x4}
  - {series: 'nodewright_rollout_should_stop{nodewright_name="tune",compartment_name="gpu"}', values: 1x7 0x4}
  alert_rule_test:
  - alertname: NodeWrightNodeFailed
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: tune}
      exp_annotations:
        summary: "Nodes of tune have failed, and may be cordoned: 1."
        description: Run kubectl nodewright why tune
  - alertname: NodeWrightRolloutStopped
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: tune, compartment_name: gpu}
      exp_annotations:
        summary: Failures have stopped tune in gpu.
        description: Mend the cause, then run kubectl nodewright retry tune
  - {alertname: NodeWrightNodeFailed, eval_time: 9m}
  - {alertname: NodeWrightRolloutStopped, eval_time: 9m}

- name: a slow rollout has not stalled, nor has a finished one
  interval: 1m
  input_series:
  - {series: 'nodewright_status{nodewright_name="stuck",status="in_progress"}', values: 1x300}
  - {series: 'nodewright_rollout_completed{nodewright_name="stuck"}', values: 3x300}
  - {series: 'nodewright_status{nodewright_name="slow",status="in_progress"}', values: 1x300}
  - {series: 'nodewright_rollout_completed{nodewright_name="slow"}', values: 3x150 4x150}
  - {series: 'nodewright_status{nodewright_name="done",status="in_progress"}', values: 0x300}
  - {series: 'nodewright_rollout_completed{nodewright_name="done"}', values: 3x300}
  alert_rule_test:
  - {alertname: NodeWrightRolloutStalled, eval_time: 3h59m}
  - alertname: NodeWrightRolloutStalled
    eval_time: 4h30m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: stuck}
      exp_annotations:
        summary: stuck is in progress, but no node has finished for four hours.
        description: Run kubectl nodewright status stuck

- name: drift that outlasts a quick repair fires, and so does a check that keeps having no verdict
  interval: 1m
  input_series:
  - {series: 'nodewright_package_check_nodes{nodewright_name="tune",package_name="a",result="drifted"}', values: 2x130}
  - {series: 'nodewright_package_check_nodes{nodewright_name="tune",package_name="b",result="error"}', values: 1x130}
  - {series: 'nodewright_package_check_nodes{nodewright_name="tune",package_name="c",result="clean"}', values: 9x130}
  alert_rule_test:
  - {alertname: NodeWrightDrifted, eval_time: 29m}
  - {alertname: NodeWrightCheckError, eval_time: 119m}
  - alertname: NodeWrightDrifted
    eval_time: 31m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: tune, package_name: a}
      exp_annotations:
        summary: "Nodes have drifted from a of tune: 2."
        description: Run kubectl nodewright report tune
  - alertname: NodeWrightCheckError
    eval_time: 121m
    exp_alerts:
    - exp_labels: {severity: warning, nodewright_name: tune, package_name: b}
      exp_annotations:
        summary: "Nodes cannot check b of tune: 1."
        description: Run kubectl nodewright verify tune
