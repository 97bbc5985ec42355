"""Cordons and drains, judged from the audit log, the pods and the hosts."""

import datetime
import json
import time

import pytest
import yaml

from harness import PREFIX, nodewright, plugin, pod, wait_for
from harness.admission import updates_refused
from harness.batches import (cordon_holds, expect_batch, gated_package, hold, release, switch,
                             wait_for_node_status, wait_until_gone, wait_until_quiet)
from harness.reboots import BEFORE_REBOOT, REBOOT, assert_installed_with_one_reboot, reboot_package
from harness.status import annotation, is_cordoned
from harness.why import Answer
from nodelab import kube, kubelet, layout
from test_status import wait_for_event

AGENT = "nodewright-agent"
POD_REMOVED = "8b36e0a4d1c945f2b7a05e3c92d6f178"
EMPTY_DIR = [{"name": "scratch", "emptyDir": {}}]
TOLERATES_CORDON = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists",
                     "effect": "NoSchedule"}]
TOLERATES_ALL = [{"operator": "Exists"}]


def run_workload(fleet, kind, name, node, **pod_options):
    """Runs a pod that a real controller then adopts. Its replacements go through the scheduler."""
    labels = {"app": name}
    fleet.run_pod(name, node, labels=labels, bare=True, **pod_options)
    fleet.api.create({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels},
                 **({"updateStrategy": {"type": "OnDelete"}} if kind == "DaemonSet" else {}),
                 "template": {"metadata": {"labels": labels},
                              "spec": {"nodeSelector": {"kubernetes.io/hostname": node.name},
                                       "containers": [{"name": "main", "image": "workload"}]}}}})
    wait_for(f"{kind} {name} to adopt its pod",
             lambda: fleet.api.get("Pod", name, "default")["metadata"].get("ownerReferences"))


def end_pod(fleet, name):
    fleet.api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, "default", "status")


def pods_on(fleet, node):
    return {body["metadata"]["name"]
            for body in fleet.api.list("Pod", fieldSelector=f"spec.nodeName={node.name}")}


def removals(fleet, verb):
    """The agents' requests to evict ("create") or delete pods."""
    return fleet.writes("pods", verb, AGENT)


def names(events):
    return sorted(event["objectRef"]["name"] for event in events)


def accepted(events):
    return [event for event in events if event["responseStatus"]["code"] < 300]


def received_at(event):
    return datetime.datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()


def blockers(node, resource):
    return {entry["name"]: entry["reason"]
            for entry in json.loads(annotation(node.get(), f"drainBlocked_{resource}") or "[]")}


def test_a_drain_evicts_what_it_should_and_waits_until_that_has_gone(fleet):
    node, bystander, _ = fleet.nodes
    fleet.run_pod("elsewhere", bystander)
    fleet.run_pod("finished", node)
    end_pod(fleet, "finished")
    fleet.run_pod("tolerant", node, tolerations=TOLERATES_CORDON)
    fleet.run_pod("tolerant-and-ending", node, tolerations=TOLERATES_CORDON, linger=600)
    fleet.api.delete("Pod", "tolerant-and-ending", "default")
    run_workload(fleet, "DaemonSet", "daemon", node)
    mirror = pod("mirror", node, bare=True)
    mirror["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "hash"}
    fleet.api.create(mirror)
    left_alone = pods_on(fleet, node)

    fleet.run_pod("ending", node, linger=600)
    fleet.api.delete("Pod", "ending", "default")
    run_workload(fleet, "ReplicaSet", "managed", node)
    fleet.run_pod("tolerates-all", node, tolerations=TOLERATES_ALL)
    fleet.run_pod("scratch", node, volumes=EMPTY_DIR)
    fleet.run_pod("system", node, namespace="kube-system")
    fleet.run_pod("slow", node, linger=1)

    hold(node)
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[node])
    wait_for("the evicted pods to go", lambda: pods_on(fleet, node),
             lambda seen: seen == left_alone | {"ending"})
    rollout.wait_to_say(node.name, "default/ending")
    assert node.runs() == []
    assert annotation(node.get(), "drainStart_tune")

    fleet.api.delete("Pod", "ending", "default", gracePeriodSeconds=0)
    node.wait_for_step("config")
    assert pods_on(fleet, node) == left_alone
    release(node)
    rollout.wait_until_complete()

    evictions = removals(fleet, "create")
    assert names(evictions) == ["managed", "scratch", "slow", "system", "tolerates-all"]
    assert removals(fleet, "delete") == []
    assert not any("gracePeriodSeconds" in event["requestObject"]["deleteOptions"]
                   for event in evictions)
    assert pods_on(fleet, bystander) == {"elsewhere"}
    assert not node.is_cordoned() and not annotation(node.get(), "drainStart_tune")

    removed = [f"{event['objectRef']['namespace']}/{event['objectRef']['name']}" for event in evictions]
    assert sorted(entry["MESSAGE"] for entry in node.journal(MESSAGE_ID=POD_REMOVED)) == sorted(
        f"Evicted the pod {name}." for name in removed)
    wait_for_event(fleet, node, "Normal", "Drain", "PodsRemoved", *removed)
    assert len([event for event in fleet.api.list("events.k8s.io/v1/Event")
                if event.get("action") == "PodsRemoved" and event["regarding"]["name"] == node.name]) == 1


def test_a_blocked_drain_times_out_with_no_reboot_and_goes_on_once_the_pods_leave(fleet, node):
    fleet.run_pod("bare", node, bare=True)
    run_workload(fleet, "ReplicaSet", "scratch", node, volumes=EMPTY_DIR)
    run_workload(fleet, "DaemonSet", "daemon", node, linger=600)

    rollout = fleet.roll_out("tune", reboot_package(fleet), nodes=[node], drainConfig={
        "deleteEmptyDirData": False, "ignoreDaemonSets": False,
        "gracePeriod": "200ms", "timeout": "2s"})
    rollout.wait_to_say("MultipleCauses", f"default/bare on {node}", f"default/scratch on {node}")
    assert blockers(node, "tune") == {"bare": "UnmanagedPod", "scratch": "EmptyDirData"}

    wait_for_node_status(node, "tune", "erroring")
    rollout.wait_to_say(node.name, "drain", "2s")
    run_workload(fleet, "ReplicaSet", "latecomer", node)
    wait_until_quiet(fleet)
    [eviction] = removals(fleet, "create")
    assert eviction["objectRef"]["name"] == "daemon"
    assert eviction["requestObject"]["deleteOptions"]["gracePeriodSeconds"] == 1
    assert node.is_cordoned() and node.runs() == [] and node.boot_count() == 1

    for name in ("bare", "scratch", "latecomer"):
        fleet.api.delete("Pod", name, "default")
    rollout.wait_until_complete()
    assert_installed_with_one_reboot(node)
    assert blockers(node, "tune") == {}
    assert removals(fleet, "create") == [eviction]


def test_a_disruption_budget_holds_a_drain_unless_eviction_is_disabled(fleet):
    polite, forceful, _ = fleet.nodes
    for name, node in (("db-0", polite), ("db-1", forceful)):
        fleet.run_pod(name, node, labels={"app": "db"})
    fleet.api.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                      "metadata": {"name": "quorum", "namespace": "default"},
                      "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "db"}}}})
    wait_for("the budget to count its pods",
             lambda: fleet.api.get("PodDisruptionBudget", "quorum", "default")["status"],
             lambda seen: seen["currentHealthy"] == 2)
    packages = gated_package(fleet)

    rollout = fleet.roll_out("polite", packages, nodes=[polite])
    fleet.roll_out("forceful", packages, nodes=[forceful],
                   drainConfig={"disableEviction": True, "gracePeriod": "7s"}).wait_until_complete()
    [deletion] = removals(fleet, "delete")
    assert deletion["objectRef"]["name"] == "db-1"
    assert deletion["requestObject"]["gracePeriodSeconds"] == 7

    rollout.wait_to_say("PodDisruptionBudget", f"default/db-0 on {polite}", "quorum")
    assert blockers(polite, "polite") == {"db-0": "PodDisruptionBudget"}
    assert polite.is_cordoned() and polite.runs() == [] and pods_on(fleet, polite) == {"db-0"}

    fleet.api.patch("PodDisruptionBudget", "quorum", {"spec": {"minAvailable": 0}}, "default")
    rollout.wait_until_complete()
    refused, *dry_runs, eviction = removals(fleet, "create")
    assert accepted([refused, *dry_runs, eviction]) == [dry_runs[-1], eviction]
    assert [event for event in removals(fleet, "create") if "dryRun" in event["requestURI"]] == dry_runs
    assert eviction["objectRef"]["name"] == "db-0"
    assert received_at(eviction) < polite.runs()[0].start
    assert rollout.condition("DrainBlocked") is None


def guard(fleet, app):
    """Adds a disruption budget that allows no disruption."""
    fleet.api.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                      "metadata": {"name": app, "namespace": "default"},
                      "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}})
    wait_for("the budget to count its pod",
             lambda: fleet.api.get("PodDisruptionBudget", app, "default")["status"]["currentHealthy"])


def test_plan_names_the_pods_that_then_block_until_the_spec_gives_them_up(fleet, node):
    fleet.run_pod("notebook", node, bare=True)
    fleet.run_pod("db", node, labels={"app": "db"}, tolerations=TOLERATES_ALL)
    fleet.run_pod("scratch", node, volumes=EMPTY_DIR)
    guard(fleet, "db")
    packages, drain = gated_package(fleet), {"gracePeriod": "30s"}
    expected = {"notebook": "UnmanagedPod", "db": "PodDisruptionBudget"}

    manifest = json.dumps(nodewright("tune", packages, nodes=[node], drainConfig=drain))
    [forecast] = plugin.data("plan", "-f-", input=manifest)["resources"]
    assert {pod["name"]: pod["reason"] for pod in forecast["blockers"]} == expected
    assert f"{node}  default/notebook  UnmanagedPod" in plugin.run("plan", "-f-", input=manifest).stdout

    rollout = fleet.roll_out("tune", packages, nodes=[node], drainConfig=drain)
    wait_for("the blockers", lambda: blockers(node, "tune"), lambda seen: seen == expected)
    assert pods_on(fleet, node) == set(expected) and node.runs() == []

    Answer(fleet, "tune", {node: "UnmanagedPod"}).follow("UnmanagedPod", ["instead"])
    wait_for("the notebook to go", lambda: pods_on(fleet, node) == {"db"})
    rollout.patch({"spec": {"drainConfig": {"ignoreTolerantPods": True}}})
    rollout.wait_until_complete()
    assert pods_on(fleet, node) == {"db"}


def test_a_pod_that_comes_straight_back_is_evicted_once_whatever_becomes_of_the_agent(fleet, node):
    template = pod("pinned", node, labels={"app": "pinned"}, linger=1, bare=True)
    fleet.api.create({"apiVersion": "apps/v1", "kind": "ReplicaSet",
                      "metadata": {"name": "pinned", "namespace": "default"},
                      "spec": {"selector": {"matchLabels": {"app": "pinned"}},
                               "template": {key: template[key] for key in ("metadata", "spec")}}})
    [first] = wait_for("the pod", lambda: pods_on(fleet, node))
    hold(node)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": "wait_while hold"}), nodes=[node])

    node.wait_for_step("apply")
    node.kill_agent()
    guard(fleet, "pinned")
    release(node)
    rollout.wait_to_say("PodDisruptionBudget", "default/pinned-")
    assert node.boot_count() == 1

    fleet.api.delete("PodDisruptionBudget", "pinned", "default")
    rollout.wait_until_complete()
    evictions = [event for event in removals(fleet, "create") if "dryRun" not in event["requestURI"]]
    assert names(evictions) == [first]
    assert len(pods_on(fleet, node) - {first}) == 1 and node.boot_count() == 2


def test_the_coordinator_and_its_budget_do_not_hold_up_the_only_node(fleet, node):
    workloads = yaml.safe_load_all((layout.CHECKOUT / "packaging/workloads.yaml").read_text())
    for body in workloads:
        if body["kind"] in ("Deployment", "PodDisruptionBudget"):
            fleet.api.create(body)
    replicas = wait_for("both replicas", lambda: pods_on(fleet, node), lambda seen: len(seen) == 2)
    hold(node)
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[node])

    node.wait_for_step("config")
    assert pods_on(fleet, node) == replicas

    # A replica that is lost meanwhile has somewhere to go.
    fleet.api.delete("Pod", min(replicas), layout.NAMESPACE)
    wait_for("its replacement", lambda: pods_on(fleet, node) - replicas)
    release(node)
    rollout.wait_until_complete()


def test_protected_pods_are_waited_for_with_no_limit_and_only_before_an_interrupt(fleet):
    node, undisturbed, _ = fleet.nodes
    fleet.run_pod("training", node, labels={"job": "long"})
    fleet.run_pod("web", node)
    fleet.run_pod("other-training", undisturbed, labels={"job": "long"})
    options = {"podNonInterruptLabels": {"matchLabels": {"job": "long"}},
               "drainConfig": {"timeout": "1s"}}

    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[node], **options)
    rollout.wait_to_say("NonInterruptPodsRunning", node.name, "training")
    past_timeout = time.monotonic() + 1.2
    fleet.roll_out("gentle", {"notes": fleet.package("notes", {"config": ""})},
                   nodes=[undisturbed], **options).wait_until_complete()
    wait_for("the drain's timeout to pass", lambda: time.monotonic() > past_timeout)
    assert fleet.history.ever_cordoned() == {node.name}
    assert removals(fleet, "create") == [] and node.runs() == []

    end_pod(fleet, "training")
    rollout.wait_until_complete()
    assert names(removals(fleet, "create")) == ["web"]
    assert "erroring" not in fleet.history.node_statuses(node, "tune")


def test_only_our_own_cordon_is_lifted_and_only_by_its_last_holder(fleet):
    foreign, meddled, shared = fleet.nodes
    foreign.patch({"spec": {"unschedulable": True}})
    hold(meddled, shared)
    first = fleet.roll_out("first", gated_package(fleet, "first"), interruptionBudget={"percent": 100})
    wait_for_node_status(foreign, "first", "complete")
    expect_batch(fleet, meddled, shared)

    meddled.patch({"spec": {"unschedulable": False}})
    fleet.run_pod("intruder", meddled)
    release(meddled)
    wait_for_node_status(meddled, "first", "complete")
    assert names(removals(fleet, "create")) == ["intruder"]
    cordons = [is_cordoned(body) for body in fleet.history.nodes.versions(meddled.name)]
    assert sum(after and not before for before, after in zip(cordons, cordons[1:])) == 2
    assert not meddled.is_cordoned()

    switch(first, "disable", True)
    shared.set_flag("hold-second")
    second = fleet.roll_out("second", gated_package(fleet, "second", {"config": "wait_while hold-second"}),
                            nodes=[shared])
    wait_until_quiet(fleet)
    release(shared)
    shared.wait_for_step("config", "second")
    assert cordon_holds(shared.get()) == {"first", "second"}
    shared.clear_flag("hold-second")
    second.wait_until_complete()
    assert shared.is_cordoned() and cordon_holds(shared.get()) == {"first"}

    first.delete()
    wait_until_gone(first)
    assert not shared.is_cordoned()
    assert all(is_cordoned(body) == bool(cordon_holds(body))
               for body in fleet.history.nodes.versions(shared.name))
    assert foreign.is_cordoned()
    assert not any(map(cordon_holds, fleet.history.nodes.versions(foreign.name)))


@pytest.fixture
def frozen_node(fleet):
    """While this node has the label "frozen", admission refuses to cordon or uncordon it."""
    node = fleet.nodes[0]
    rule = {"apiGroups": [""], "resources": ["nodes"]}
    expression = ("!('frozen' in object.metadata.labels)"
                  " || has(object.spec.unschedulable) == has(oldObject.spec.unschedulable)")

    def cordon_would_pass():
        with kube.ignoring(422):
            return fleet.api.request("PATCH", kube.path_of("Node", node.name),
                                     {"spec": {"unschedulable": True}}, kube.PATCH_TYPES["merge"],
                                     dryRun="All")

    with updates_refused(fleet.api, "frozen-nodes", rule, expression, "the node is frozen"):
        node.label({"frozen": "true"})
        wait_for("the policy to take effect", lambda: not cordon_would_pass())
        yield node


def test_refused_cordon_writes_and_a_killed_agent_cost_no_pod_and_strand_no_node(fleet, frozen_node):
    node = frozen_node
    fleet.run_pod("web", node)
    hold(node)
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[node])

    rollout.wait_to_say(node.name, "the node is frozen")
    assert removals(fleet, "create") == [] and node.runs() == []
    node.kill_agent()
    node.label({"frozen": None})
    node.wait_for_step("config")
    [cordon] = accepted(fleet.writes("nodes", "patch", AGENT))
    [eviction] = removals(fleet, "create")
    assert cordon["stageTimestamp"] < eviction["requestReceivedTimestamp"]

    node.label({"frozen": "true"})
    release(node)
    rollout.wait_to_say(node.name, "uncordon", "the node is frozen")
    assert rollout.status()["status"] != "complete"
    node.kill_agent()
    node.label({"frozen": None})

    rollout.wait_until_complete()
    assert not node.is_cordoned()
    assert node.modes_run() == ["config", "config-check"]
    assert all(is_cordoned(body) == bool(cordon_holds(body))
               for body in fleet.history.nodes.versions(node.name))


@pytest.fixture
def withhold(fleet):
    """withhold(resource) leaves the agents every right but those on that resource."""
    rules = fleet.api.get("ClusterRole", AGENT)["rules"]

    def change(resource):
        fleet.api.patch("ClusterRole", AGENT,
                        {"rules": [rule for rule in rules if resource not in rule["resources"]]})

    yield change
    change(None)


def test_a_drain_that_may_not_list_or_evict_pods_stops_and_says_so(fleet, node, withhold):
    fleet.run_pod("web", node)
    withhold("pods")
    rollout = fleet.roll_out("tune", gated_package(fleet, interrupt=REBOOT), nodes=[node])

    rollout.wait_to_say(node.name, 'cannot list resource "pods"')
    withhold("pods/eviction")
    node.configure_agent()  # A restart cuts the pause before the next try short.
    rollout.wait_to_say("EvictionRefused", f"default/web on {node}",
                        'cannot create resource "pods/eviction"')
    assert [group["cause"] for group in plugin.data("why", "tune")["causes"]] == ["DrainBlocked"]
    assert kubelet.is_ready(fleet.api.get("Pod", "web", "default")) and removals(fleet, "delete") == []
    assert node.runs() == [] and node.boot_count() == 1

    withhold(None)
    rollout.wait_until_complete()
    assert pods_on(fleet, node) == set() and node.boot_count() == 2


@pytest.mark.slow
def test_a_node_whose_connection_has_gone_silent_does_not_reboot_on_what_it_last_heard(fleet, node):
    hold(node)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"config-check": "wait_while hold"}))
    node.wait_for_step("config-check")

    node.cut_off("api")
    fleet.coordinator.stop()
    switch(rollout, "pause", True)
    release(node)
    wait_for("the agent to give up", node.status_line, lambda line: "Cannot confirm" in line, 40)
    assert node.modes_by_boot() == [BEFORE_REBOOT]

    node.reconnect()
    node.wait_for_wait("Paused")
    assert node.modes_by_boot() == [BEFORE_REBOOT]


def test_quick_stages_share_one_list_of_the_pods(fleet, node):
    def lists():
        lines = fleet.api.request("GET", "/metrics").decode().splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith("apiserver_request_total")
                   and all(part in line for part in ('resource="pods"', 'scope="cluster"', 'verb="LIST"')))

    hold(node)
    fleet.roll_out("tune", reboot_package(fleet, {"apply": "wait_while hold", "config": "sleep 60"}))
    node.wait_for_step("apply")
    before = lists()
    release(node)
    node.wait_for_step("config")
    assert lists() == before


def test_a_pause_or_an_ignore_prevents_a_reboot_while_the_coordinator_is_down(fleet):
    paused, ignored, _ = fleet.nodes
    hold(paused, ignored)
    packages = reboot_package(fleet, {"config-check": "wait_while hold"})
    rollouts = [fleet.roll_out(node.name, packages, nodes=[node]) for node in (paused, ignored)]
    for node in (paused, ignored):
        node.wait_for_step("config-check")
    fleet.coordinator.stop()

    switch(rollouts[0], "pause", True)
    ignored.label({PREFIX + "ignore": "true"})
    release(paused, ignored)

    paused.wait_for_wait("Paused")
    ignored.wait_for_wait("Ignored")
    wait_until_quiet(fleet)
    for node in (paused, ignored):
        assert node.modes_by_boot() == [BEFORE_REBOOT] and node.is_cordoned()

    fleet.coordinator.start()
    rollouts[0].wait_for_status("paused")
    switch(rollouts[0], "pause", False)
    ignored.label({PREFIX + "ignore": None})
    for rollout, node in zip(rollouts, (paused, ignored)):
        rollout.wait_until_complete()
        assert_installed_with_one_reboot(node)
