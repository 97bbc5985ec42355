"""The metrics, the probes, and the dashboard and alerts that are shipped for them."""

import json
import math
import re
import subprocess

import pytest
import yaml

from harness import manifests
from harness.batches import gated_package, wait_until_gone
from harness.monitoring import Prometheus, get, total
from harness.reboots import reboot_package
from nodelab import control_plane, layout
from nodelab.coordinator import Coordinator
from nodelab.util import wait_for

MONITORING = layout.CHECKOUT / "packaging/monitoring"
ALERTS = {rule["alert"]: rule["expr"]
          for rule in yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())

# These gauges keep the names that users' dashboards know, though the suffix is meant for histograms.
INHERITED_REMARKS = {
    f'{prefix}_{name}_count non-histogram and non-summary metrics should not have "_count" suffix'
    for prefix in ("nodewright", "skyhook")
    for name in ("node_status", "node_target", "package_state", "package_stage", "package_restarts")}


def promtool(*arguments, input=""):
    result = subprocess.run([layout.BIN / "promtool", *arguments], input=input, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.returncode, result.stdout


@pytest.fixture
def token(fleet):
    """Of an account that has the shipped reader role and nothing else."""
    account = {"name": "scraper", "namespace": layout.NAMESPACE}
    fleet.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
    fleet.api.create({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": "scraper"}, "subjects": [{"kind": "ServiceAccount", **account}],
        "roleRef": {"kind": "ClusterRole", "name": "nodewright-metrics-reader"}})
    yield control_plane.request_token(fleet.api, "scraper")
    fleet.api.delete("ClusterRoleBinding", "scraper")
    fleet.api.delete("ServiceAccount", "scraper", layout.NAMESPACE)


@pytest.fixture
def prometheus(fleet, token):
    server = Prometheus()
    server.start([fleet.coordinator.metrics_port], token)
    yield server
    server.stop()


def scrape(replica, token):
    return get(replica.metrics_port, "/metrics", tls=True, token=token)


def wait_for_value(replica, token, value, name, **labels):
    """Returns the page that has it."""
    return wait_for(f"{name} {labels} to be {value}", lambda: scrape(replica, token).text,
                    lambda page: total(page, name, **labels) == value, interval=0.1)


def test_promtool_passes_the_alerts():
    for arguments in (["check", "rules", MONITORING / "alerts.yaml"],
                      ["test", "rules", layout.CHECKOUT / "tests/e2e/monitoring/alerts-test.yaml"]):
        status, output = promtool(*arguments)
        assert status == 0, output


def test_prometheus_answers_the_dashboard_and_the_alerts(fleet, token, prometheus):
    def firing():
        return {(alert, labels.get("nodewright_name"))
                for alert, expression in ALERTS.items() for labels, _ in prometheus.query(expression)}

    rebooted, failing, held = fleet.nodes
    fleet.run_pod("workload", rebooted)
    failing.configure_agent(JOB_BACKOFF_LIMIT=0)
    failing.set_flag("broken")
    held.set_flag("hold")
    fleet.api.create(manifests.policy("strict", failureThreshold=1, safetyLimit=100))
    gated = gated_package(fleet, "gated")
    tune = fleet.roll_out("tune", reboot_package(fleet), nodes=[rebooted], drainConfig={"force": True})
    fleet.roll_out("slow", gated, nodes=[held], priority=1)
    fleet.roll_out("broken", gated, nodes=[failing, held], deploymentPolicy="strict")
    orphan = fleet.roll_out("unplanned", gated, nodes=[rebooted], deploymentPolicy="missing", kind="Skyhook")
    tune.wait_until_complete()

    # These are the alerts' conditions. How long each must last is promtool's to test.
    expected = {("NodeWrightNodeFailed", "broken"), ("NodeWrightRolloutStopped", "broken"),
                ("NodeWrightRolloutStalled", "slow"), ("NodeWrightRolloutBlocked", "unplanned")}
    wait_for("tune to be scraped", lambda: prometheus.query(
        'skyhook_status{skyhook_name="tune",status="complete"} == 1'), timeout=60, interval=0.2)
    wait_for("the alerts' conditions", firing, lambda seen: seen == expected, interval=0.2)
    for reasons in re.findall(r'reason[=!]~"(.*?)"', " ".join(ALERTS.values())):
        for reason in reasons.split("|"):
            assert prometheus.query(f'nodewright_waiting_nodes{{reason="{reason}"}}'), reason

    resource = DASHBOARD["templating"]["list"][1]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", resource["query"]).groups()
    choices = {labels[label] for labels, _ in prometheus.query(metric)}
    assert choices == {"tune", "broken", "slow", "unplanned"}
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            expression = target["expr"].replace("$resource", resource["allValue"])
            for labels, value in wait_for(panel["title"], lambda: prometheus.query(expression)):
                assert math.isfinite(value), panel["title"]
                assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels.keys()

    page = scrape(fleet.coordinator, token).text
    assert set(promtool("check", "metrics", input=page)[1].splitlines()) == INHERITED_REMARKS
    assert total(page, "nodewright_reboot_duration_seconds_count") == 1
    assert total(page, "nodewright_drain_duration_seconds_count") == 1
    assert total(page, "nodewright_stage_duration_seconds_count", nodewright_name="tune") == 3
    assert total(page, "nodewright_stage_duration_seconds_count", result="failed", stage="config") == 1
    assert total(page, "nodewright_waiting_nodes", nodewright_name="broken", reason="StepFailed") == 1

    for rollout in (orphan, tune):
        rollout.delete()
        wait_until_gone(rollout)
    wait_for("their series to go", lambda: scrape(fleet.coordinator, token).text,
             lambda page: set(re.findall(r'{\w+_name="(\w+)"', page)) == {"broken", "slow"})

    fleet.coordinator.stop()
    wait_for("the outage to show", firing, lambda seen: seen == {("NodeWrightCoordinatorDown", None)},
             interval=0.2)


def test_restarts_count_only_attempts_that_ran_and_failed(fleet, node, token):
    def restarts_once(name, **labels):
        page = wait_for_value(fleet.coordinator, token, 1, f"nodewright_{name}", **labels)
        return total(page, "nodewright_package_restarts_count", package_name="tuning")

    node.configure_agent(RETRY_DELAY="200ms", JOB_BACKOFF_LIMIT=1)
    node.set_flag("hold")
    package = fleet.package("tuning", {"apply": "wait_while hold; exit 1"}, gracefulShutdown="100ms")
    node.cut_off("registry")
    fleet.roll_out("tune", {"tuning": package})
    wait_for("a pull to fail", node.report, lambda report: "Failed to connect" in str(report.get("waiting")))
    assert restarts_once("waiting_nodes", reason="PullingImage") == 0

    node.reconnect()
    node.wait_for_step("apply")
    node.reboot()
    node.wait_for_step("apply", count=2)
    assert restarts_once("waiting_nodes", reason="Working") == 0

    node.clear_flag("hold")
    assert restarts_once("node_status_count", status="erroring") == 2
    assert [run.exit_code for run in node.runs("apply")[1:]] == [1, 1]


def test_only_the_leader_has_values_and_only_for_those_who_may_read_them(fleet, node, token):
    stages = "nodewright_stage_duration_seconds_count"
    first, second = fleet.coordinator, Coordinator("coordinator-2")
    rollout = fleet.roll_out("tune", {"tuning": fleet.package("tuning", {"apply": "", "config": ""},
                                                              configMap={"a": "1"})})
    rollout.wait_until_complete()
    second.start("--plain-metrics-port=127.0.0.1:8080", "--publish-legacy-metrics=false")
    wait_for_value(first, token, 2, stages)

    assert scrape(first, None).status == scrape(first, "nonsense").status == 401
    refusal = scrape(first, control_plane.request_token(fleet.api, "default"))
    assert refusal.status == 403 and "nodewright-metrics-reader" in refusal.text
    assert get(first.probe_port, "/metrics").status == 404

    wait_for("the standby to be ready", lambda: get(second.probe_port, "/readyz").status == 200)
    assert "tune" not in wait_for_value(second, token, 0, "nodewright_coordinator_leader")

    first.stop()
    page = wait_for_value(second, token, 1, "nodewright_status", status="complete")
    assert total(page, stages) is None and "skyhook" not in page
    rollout.edit("tuning", configMap={"a": "2"})
    rollout.wait_until_complete()
    wait_for("the new stage alone", lambda: total(get(8080, "/metrics").text, stages), lambda seen: seen == 1)


def test_an_api_outage_fails_no_probe_once_a_replica_has_been_ready(fleet, node):
    def probe(path):
        return get(replica.probe_port, path, netns=node.netns).status

    fleet.coordinator.stop()
    replica = Coordinator("coordinator-2")
    replica.service.netns = node.netns
    replica.service.clear_log()
    node.cut_off("api")
    replica.start("--lease-duration=2s")
    wait_for("the replica to be alive", lambda: probe("/healthz") == 200)
    assert probe("/readyz") == 503

    node.reconnect()
    wait_for("it to lead", replica.log, lambda log: "Leading" in log)
    node.cut_off("api")
    wait_for("it to stand down", replica.log, lambda log: "Lost the Lease" in log)
    assert probe("/healthz") == probe("/readyz") == 200
    assert get(replica.metrics_port, "/metrics", tls=True, token="any", netns=node.netns).status == 503
    assert "exited" not in replica.log()
