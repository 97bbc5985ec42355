"""Rollouts to nodes that run jobs: which goes next, who gives way, and what it costs."""

import json
import subprocess

import pytest

from harness import PREFIX, manifests, plugin, wait_for
from harness.batches import NOOP, expect_batch, gated_package, hold, in_pick_order, pass_batch, release
from harness.why import Answer
from nodelab import cluster, kubelet, layout

PROTECTED = {"protected": "yes"}
PROTECTS = {"podNonInterruptLabels": {"matchLabels": PROTECTED}}
ONE_AT_A_TIME = {"interruptionBudget": {"count": 1}}


@pytest.fixture
def nodes(fleet):
    """Oldest first, each with 8 GPUs."""
    for node in fleet.nodes:
        kubelet.set_gpus(fleet.api, node, 8)
    return in_pick_order(fleet.nodes)


def containers(gpus):
    return [{"name": "main", "image": "job", "resources": {"limits": {"nvidia.com/gpu": gpus}}}]


def deploy(fleet, name, gpus=0, labels=None, node=None):
    """The scheduler places its pod. Returns that pod's node."""
    labels = {"job": name, **(labels or {})}
    spec = {"containers": containers(gpus), "nodeSelector": node and {"kubernetes.io/hostname": node.name}}
    fleet.api.create({"apiVersion": "apps/v1", "kind": "Deployment",
                      "metadata": {"name": name, "namespace": "default"},
                      "spec": {"selector": {"matchLabels": labels},
                               "template": {"metadata": {"labels": labels}, "spec": spec}}})
    [pod] = wait_for(f"{name} to run", lambda: [pod for pod in fleet.api.list("Pod", "default")
                                                if pod["metadata"]["labels"].get("job") == name
                                                and kubelet.is_ready(pod)])
    return fleet.node(pod["spec"]["nodeName"])


def budget(name, labels, **allowance):
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"selector": {"matchLabels": labels}, **allowance}}


def cordon_order(fleet):
    sets = fleet.history.cordons()
    return [name for before, after in zip(sets, sets[1:]) for name in after - before]


def order_in_the_model(nodes, jobs):
    """`jobs` has the node, the GPUs and whether it is protected of each."""
    cluster.build("build/replay")
    by_name = sorted(nodes, key=lambda node: node.name)
    scenario = {"ages": [nodes.index(node) for node in by_name], "budget": 1, "start": 60,
                "jobs": [{"submitted": 0, "duration": 4 * 3600, "gpus": gpus, "protected": protected,
                          "nodes": [by_name.index(node)]} for node, gpus, protected in jobs]}
    result = subprocess.run([layout.BUILD / "replay"], input=json.dumps(scenario), text=True,
                            stdout=subprocess.PIPE, check=True)
    return json.loads(result.stdout)["order"]


def test_nodes_go_in_the_order_of_the_model_at_the_price_of_the_plan(fleet, nodes):
    in_use, dear = deploy(fleet, "llama", 6, PROTECTED, nodes[0]), deploy(fleet, "large", 7, node=nodes[1])
    cheap = deploy(fleet, "small", 3)
    order = order_in_the_model(nodes, [(in_use, 6, True), (dear, 7, False), (cheap, 3, False)])
    assert order == [cheap.name, dear.name, in_use.name]

    packages = gated_package(fleet)
    manifest = json.dumps(manifests.nodewright("patch", packages, **PROTECTS, **ONE_AT_A_TIME))
    plan = plugin.run("plan", "-f", "-", input=manifest).stdout
    assert "6.7 for the work of evicted jobs" in plan and "2 jobs would be interrupted" in plan
    assert f"1 node would wait for pods, at 2 GPU-hours for each hour under a cordon: {in_use}" in plan

    hold(cheap)
    rollout = fleet.roll_out("patch", packages, **PROTECTS, **ONE_AT_A_TIME)
    answer = Answer(fleet, "patch", {cheap: "Working", dear: "WaitingForBatch", in_use: "NodeInUse"})
    assert "default/llama-" in answer.text and "(6 GPUs, protected)" in answer.text
    assert "llama" in answer.follow("NodeInUse", roles=["look"])

    wait_for("the next node to pull", lambda: dear.journal_text("--grep=ahead of the node's turn"))
    assert not dear.is_cordoned()

    release(cheap)
    in_use.wait_for_wait("NonInterruptPodsRunning")
    fleet.api.delete("Deployment", "llama", "default")
    rollout.wait_until_complete()
    assert cordon_order(fleet) == order

    cost = plugin.data("status", "patch")["cost"]
    assert cost["interruptedJobs"] == 2 and 6.66 <= cost["gpuHours"] < 7.5


def test_a_job_that_comes_after_the_report_of_an_idle_node_is_not_evicted(fleet, nodes):
    first, second = nodes[:2]
    hold(first)
    rollout = fleet.roll_out("patch", gated_package(fleet), nodes=[first, second], preferIdleFor="72h",
                             **ONE_AT_A_TIME)
    expect_batch(fleet, first)
    fleet.run_pod("late", second, containers=containers(1))
    assert "jobs" not in second.report()["uses"][0]

    release(first)
    assert "default/late (1 GPU)" in Answer(fleet, "patch", {second: "NodeInUse"}).text
    assert "A job has come to the node" in second.journal_text("--unit=nodewright-agent")
    assert fleet.writes(resource="pods", user="nodewright-agent") == [] and not second.is_cordoned()

    rollout.patch({"spec": {"preferIdleFor": None}})
    rollout.wait_until_complete()
    assert fleet.api.find("Pod", "late", "default") is None


def test_an_urgent_resource_reaches_a_node_on_which_another_only_waits(fleet, node):
    fleet.run_pod("llama", node, labels=PROTECTED)
    patient = fleet.roll_out("patient", gated_package(fleet), priority=1, **PROTECTS)
    node.wait_for_wait("NonInterruptPodsRunning")

    fix = fleet.roll_out("fix", {"fix": fleet.package("fix", {"apply": ""})}, priority=2)
    fix.wait_to_say("WaitingForEarlierResource")
    fix.patch({"metadata": {"annotations": {PREFIX + "urgent": "true"}}})
    fix.wait_until_complete()
    assert fleet.api.find("Pod", "llama", "default") and node.modes_run("tuning") == []

    fleet.api.delete("Pod", "llama", "default")
    patient.wait_until_complete()


def test_a_node_is_drained_once_for_two_resources(fleet, node):
    hold(node)
    first = fleet.roll_out("first", gated_package(fleet), priority=1)
    expect_batch(fleet, node)
    second = fleet.roll_out("second", {"other": fleet.package("other", {"apply": ""}, interrupt=NOOP)},
                            priority=2)
    wait_for("word of the next", lambda: fleet.api.get("NodeAssignment", node.name)["spec"]["content"],
             lambda seen: seen.get("successor") == "second")

    pass_batch(fleet, node)
    first.wait_until_complete()
    second.wait_until_complete()
    assert cordon_order(fleet) == [node.name] and not node.is_cordoned()


@pytest.mark.slow
def test_drains_that_use_up_each_others_budgets_both_end(fleet, nodes):
    """A budget of the test's holds each node's second pod until the other node's first is missing."""
    pair = nodes[:2]
    for app, own in zip("ab", pair):
        for node in pair:
            deploy(fleet, f"{app}-{node}", labels={"app": app, "late": str(node != own)}, node=node)
        fleet.api.create(budget(app, {"app": app}, minAvailable=1))
    fleet.api.create(budget("late", {"late": "True"}, maxUnavailable=0))
    wait_for("the budgets", lambda: fleet.api.list("PodDisruptionBudget", "default"),
             lambda seen: sum(item["status"]["disruptionsAllowed"] for item in seen) == 2)

    rollout = fleet.roll_out("patch", gated_package(fleet), nodes=pair, interruptionBudget={"count": 2})
    wait_for("the first pods to be stranded", lambda: fleet.api.list("Pod", "default"),
             lambda pods: sum("nodeName" not in pod["spec"] for pod in pods) == 2)
    fleet.api.delete("PodDisruptionBudget", "late", "default")

    rollout.wait_until_complete(timeout=180)
    assert sum("hold each other up" in node.journal_text("--unit=nodewright-agent") for node in pair) == 1
    assert len(cordon_order(fleet)) == 3
