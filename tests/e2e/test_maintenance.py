"""The MaintenancePolicy's limits, windows and protected pods, and the guide that uses them."""

import datetime
import json
import re
import time

import pytest
import yaml

from harness import daemonset, manual, plugin, wait_for
from harness.batches import expect_batch, gated_package, hold, in_pick_order, pass_batch, wait_until_quiet
from harness.endpoints import Endpoints
from harness.fleet import Rollout
from harness.manifests import maintenance_policy
from harness.why import Answer
from nodelab import kube, layout

WINDOW = {"name": "w", "start": "02:00", "duration": "1h"}
BAD_SELECTOR = {"matchExpressions": [{"key": "a", "operator": "In"}]}


def window_for(seconds):
    """One that is open now, and closes in so many seconds."""
    start = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(minutes=10)
    return {"name": "tonight", "start": start.strftime("%H:%M"),
            "duration": f"10m{start.second + seconds}s"}


@pytest.mark.parametrize("spec, complaint", [
    ({"limits": [{"name": "l"}]}, "set maxUnavailable, or maxDomains"),
    ({"limits": [{"name": "l", "maxUnavailable": 0}]}, "spec.limits[0].maxUnavailable"),
    ({"limits": [{"name": "l", "maxUnavailable": "101%"}]}, "spec.limits[0].maxUnavailable"),
    ({"limits": [{"name": "l", "maxDomains": 1}]}, "maxDomains needs topologyKey"),
    ({"limits": [{"name": "l", "maxUnavailable": 1, "nodeSelector": BAD_SELECTOR}]}, "[l].nodeSelector"),
    ({"windows": [WINDOW | {"days": []}]}, "spec.windows[0].days"),
    ({"windows": [WINDOW | {"weeks": [0]}]}, "spec.windows[0].weeks[0]"),
    ({"windows": [WINDOW | {"start": "24:00"}]}, "spec.windows[0].start"),
    ({"windows": [WINDOW | {"duration": "0s"}]}, "spec.windows[0].duration"),
    ({"windows": [WINDOW, WINDOW]}, "Duplicate value"),
    ({"freezes": [{"name": "f", "from": "2027-02-01T00:00:00Z", "until": "2027-01-01T00:00:00Z"}]}, "later"),
    ({"health": {"timeout": "0s"}}, "spec.health.timeout"),
    ({"health": {"conditions": [{"type": "A", "status": "no"}]}}, "spec.health.conditions[0].status"),
    ({"health": {"pods": [{"namespace": "a", "selector": BAD_SELECTOR}]}}, "spec.health.pods.selector"),
    ({"health": {"conditions": [{"type": "A", "status": "True", "nodeSelector": BAD_SELECTOR}]}},
     "spec.health.conditions.nodeSelector"),
    ({"protectedPods": [{}]}, "spec.protectedPods[0]"),
    ({"protectedPods": [BAD_SELECTOR]}, "spec.protectedPods"),
])
def test_the_api_server_refuses_a_bad_policy_and_names_the_field(lab, spec, complaint):
    with pytest.raises(kube.ApiError, match=re.escape(complaint)):
        lab.api.create(maintenance_policy(**spec))


def test_a_cluster_has_only_the_policy_named_default(lab):
    with pytest.raises(kube.ApiError, match="must be default"):
        lab.api.create(maintenance_policy() | {"metadata": {"name": "other"}})


def test_one_limit_holds_two_resources_beside_a_cordoned_node_and_a_bad_policy_holds_both(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    hold(a, b)
    c.patch({"spec": {"unschedulable": True}})
    policy = maintenance_policy(limits=[{"name": "fleet", "maxUnavailable": "67%"}],
                                windows=[WINDOW | {"timeZone": "Europe/Berlim"}])
    assert "Europe/Berlim" in plugin.run("plan", "-f", "-", input=json.dumps(policy), status=1).stderr

    fleet.api.create(policy)
    packages = gated_package(fleet)
    first = fleet.roll_out("first", packages, nodes=[a], interruptionBudget={"count": 1})
    second = fleet.roll_out("second", packages, nodes=[b], interruptionBudget={"count": 1})
    second.wait_to_say("InvalidMaintenancePolicy", "timeZone", "Europe/Berlim")
    wait_for("the policy's status", lambda: fleet.kubectl("get", "maintenancepolicy").stdout,
             lambda seen: "False" in seen and "Berlim" in seen)
    wait_for("both agents", lambda: a.report() and b.report())
    wait_until_quiet(fleet)
    assert fleet.history.ever_cordoned() == {c.name}

    fleet.api.patch("MaintenancePolicy", "default", {"spec": {"windows": None}})
    expect_batch(fleet, a)
    answer = Answer(fleet, "second", {b: "WaitingForLimit"})
    assert f"{a} (held by first)" in answer.text and f"{c} (cordoned)" in answer.text

    # A new leader needs nothing from the old one.
    fleet.coordinator.stop()
    fleet.coordinator.start()
    pass_batch(fleet, a)
    pass_batch(fleet, b)
    first.wait_until_complete()
    second.wait_until_complete()
    assert fleet.history.most_cordoned_at_once() == 2


def test_a_window_closes_with_the_coordinator_down(fleet):
    draining, begun, _ = fleet.nodes
    hold(begun)
    fleet.run_pod("trainer", draining, labels={"job": "training"})
    packages = gated_package(fleet, interrupt={"type": "reboot"})
    fleet.api.create(maintenance_policy(protectedPods=[{"matchLabels": {"job": "training"}}],
                                        windows=[window_for(600)]))
    rollout = fleet.roll_out("patch", packages, nodes=[draining, begun], interruptionBudget={"count": 2})
    assert "default/trainer" in draining.wait_for_wait("NonInterruptPodsRunning")
    begun.wait_for_step("config")

    fleet.api.patch("MaintenancePolicy", "default", {"spec": {"windows": [window_for(6)]}})
    close = wait_for("the new close to reach the node", lambda: datetime.datetime.fromisoformat(
        fleet.api.get("NodeAssignment", draining.name)["spec"]["content"]["notAfter"]).timestamp(),
        lambda seen: seen < time.time() + 10)
    fleet.coordinator.stop()
    assert draining.is_cordoned() and time.time() < close

    wait_for("the uncordon", lambda: not draining.is_cordoned())
    assert time.time() >= close
    assert fleet.api.find("Pod", "trainer", "default") and draining.runs() == []

    begun.clear_flag("hold")
    begun.wait_for_boot(2)
    wait_for("the other node to return to service", lambda: not begun.is_cordoned())

    fleet.coordinator.start()
    rollout.wait_to_say("OutsideWindow", draining.name, "tonight until")
    rollout.wait_until(lambda seen: seen["completeNodes"] == "1/2")
    assert not rollout.status().get("nodesFailed")

    fleet.api.delete("Pod", "trainer", "default")
    Answer(fleet, "patch", {draining: "OutsideWindow"}).follow("OutsideWindow", roles=("fix",), edit="''")
    rollout.wait_until_complete()
    assert (draining.boot_count(), begun.boot_count()) == (2, 2)


@pytest.mark.slow
def test_the_guide_patches_a_canary_and_then_the_fleet(fleet, tmp_path):
    canary, *others = fleet.nodes
    image = fleet.registry.push(layout.CHECKOUT / "crds/examples/shell", "shell:1.0.0")
    guide = (layout.CHECKOUT / "docs/patching.md").read_text()
    for node in fleet.nodes:
        node.write("/usr/local/sbin/apt-get", '#!/bin/sh\necho "$*" >>/var/lib/apt-calls\n', 0o755)

    def run(heading):
        blocks = manual.shell_blocks("patching.md", heading)
        return manual.run(tmp_path, f"export PATH={layout.BUILD}:$PATH",
                          *(block.replace("gpu-1", canary.name) for block in blocks))

    with Endpoints() as prometheus:
        def fire(*alerts):
            samples = [{"metric": alert, "value": [1, "1"]} for alert in alerts]
            prometheus.default = (200, json.dumps(
                {"status": "success", "data": {"resultType": "vector", "result": samples}}))

        fire({"alertname": "FabricDown"})
        for name, text in re.findall(r"Save this as `(.*?)`.*?```yaml\n(.*?)```", guide, re.S):
            text = text.replace("http://prometheus.monitoring:9090", prometheus.url(""))
            (tmp_path / name).write_text(text.replace("registry.example.com/shell", image))

        run("Choose a canary")
        start, finish = map(datetime.datetime.fromisoformat, re.search(
            r"start at (\S+), and finish at about (\S+)\.", run("See what it would do")).groups())
        assert start.strftime("%a") in ("Sat", "Sun")
        assert finish - start >= datetime.timedelta(hours=14)

        # On a weekend the window is open, and the gate is the first thing that the canary waits for.
        run("Apply it")
        rollout = Rollout(fleet.api, "patch")
        wait_for("the canary to wait", lambda: plugin.run("why", "patch").stdout,
                 lambda seen: "OutsideWindow" in seen or "GateClosed" in seen)

        rings = yaml.safe_load((tmp_path / "rings.yaml").read_text())["spec"]["compartments"]
        fleet.api.patch("DeploymentPolicy", "rings", {"spec": {"compartments": [rings[0] | {"soak": "2s"}]}})
        fleet.api.patch("MaintenancePolicy", "default", {"spec": {"windows": [window_for(3600)]}})
        rollout.wait_to_say("GateClosed", "FabricDown")
        assert not fleet.history.ever_cordoned()

        # An edit has the gate asked again at once.
        fire()
        fleet.api.patch("MaintenancePolicy", "default", {"spec": {"windows": [window_for(3700)]}})
        rollout.wait_to_say("WaitingForApproval")
        assert [node.boot_count() for node in fleet.nodes] == [2, 1, 1]
        run("Approve it")

    assert fleet.history.most_cordoned_at_once() == 1
    assert {(node.boot_count(), node.read("/var/lib/apt-calls")) for node in fleet.nodes} == {
        (2, "update\n--yes upgrade\n")}


def test_the_image_has_the_time_zones(lab):
    daemonset.unpack_image()
    for name in "Europe/Berlin", "US/Pacific", "Asia/Kolkata":
        zone = (daemonset.IMAGE / "usr/share/zoneinfo" / name).resolve()
        assert zone.is_relative_to(daemonset.IMAGE) and zone.read_bytes().startswith(b"TZif")
