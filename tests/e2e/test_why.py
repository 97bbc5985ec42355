"""For each cause: bring it about, ask why, paste what is suggested, and see the rollout finish."""

import contextlib
import itertools
import re

from harness import PREFIX, nodewright, plugin, policy, upstream, wait_for
from harness.batches import configure_agents, gated_package, hold, in_pick_order, release, switch
from harness.fleet import Rollout
from harness.reboots import assert_installed_with_one_reboot, reboot_package
from harness.why import Answer
from nodelab import layout
from test_drain import EMPTY_DIR, run_workload
from test_status import taints_refused

LOUD = r"""wait_while hold; ! flag broken || { printf 'no \033[2Jdriver\n'; exit 7; }"""


@contextlib.contextmanager
def viewer(fleet):
    """A user who may list the resources, policies, assignments and Nodes, and nothing else."""
    group = "rbac.authorization.k8s.io"
    bodies = {
        "ClusterRole": {"rules": [
            {"apiGroups": ["nodewright.nvidia.com", "skyhook.nvidia.com"], "resources": ["*"],
             "verbs": ["list"]},
            {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]},
        "ClusterRoleBinding": {"roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "onlooker"},
                               "subjects": [{"kind": "User", "name": "onlooker"}]}}
    try:
        for kind, body in bodies.items():
            fleet.api.create({"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "onlooker"},
                              **body})
        yield "--as=onlooker"
    finally:
        for kind in bodies:
            fleet.api.delete(f"{group}/v1/{kind}", "onlooker")


def test_what_blocks_a_whole_resource_and_what_blocks_a_node(fleet):
    ignored, tainted, agentless = fleet.nodes
    ignored.label({f"{PREFIX}ignore": "true"})
    tainted.patch({"spec": {"taints": [{"key": "example.com/gpu", "effect": "NoSchedule"}]}})
    agentless.stop_agent()
    bars = {ignored: "Ignored", tainted: "TaintNotTolerable"}

    tool = fleet.package("tool", {"config": ""})
    body = nodewright("tune", {"tool": tool | {"configMap": {"../motd": "text"}}}, deploymentPolicy="absent")
    body["metadata"]["annotations"] = {f"{PREFIX}pause": "true", f"{PREFIX}disable": "true"}
    fleet.api.create(body)

    for cause, words in (("Paused", "pause is removed"), ("Disabled", "disable is removed"),
                         ("InvalidSpec", "../motd"), ("DeploymentPolicyNotFound", "spec.deploymentPolicy")):
        answer = Answer(fleet, "tune", bars | {agentless: cause})
        assert words in answer.text
        answer.follow(cause, edit="s,[.][.]/motd,motd,")

    answer = Answer(fleet, "tune", bars | {agentless: "WaitingForAgent"})
    assert "example.com/gpu" in answer.text and fleet.history.ever_cordoned() == set()
    for cause in ("Ignored", "TaintNotTolerable", "WaitingForAgent"):
        answer.follow(cause)
    Rollout(fleet.api, "tune").wait_until_complete()

    with viewer(fleet) as as_viewer:
        result = wait_for("the role", lambda: plugin.run("why", "tune", as_viewer, "-v", status=None),
                          lambda seen: seen.returncode == 0)
    assert result.stdout == "tune: complete, 3/3 nodes complete\n" and "leases" in result.stderr
    assert "selects no node" in plugin.run("why", "tune", "node-9", status=1).stderr
    assert 'no NodeWright or Skyhook "other"' in plugin.run("why", "other", status=1).stderr


def test_pods_that_hold_up_a_drain(fleet):
    a, b, c = fleet.nodes
    fleet.run_pod("training", a, labels={"job": "long"})
    run_workload(fleet, "ReplicaSet", "slow", a, linger=600)
    fleet.run_pod("bare", b, bare=True)
    run_workload(fleet, "ReplicaSet", "scratch", b, volumes=EMPTY_DIR)
    run_workload(fleet, "ReplicaSet", "db", c)
    fleet.api.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                      "metadata": {"name": "quorum", "namespace": "default"},
                      "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}})
    rollout = fleet.roll_out("tune", gated_package(fleet),
                             podNonInterruptLabels={"matchLabels": {"job": "long"}},
                             drainConfig={"deleteEmptyDirData": False}, interruptionBudget={"percent": 100})

    answer = Answer(fleet, "tune",
                    {a: "NonInterruptPodsRunning", b: "UnmanagedPod", c: "PodDisruptionBudget"})
    assert all(f"default/{name}" in answer.text for name in ("training", "bare", "db"))
    assert "training" in answer.follow("NonInterruptPodsRunning")
    assert fleet.api.find("Pod", "training", "default")
    fleet.kubectl(*answer.commands("NonInterruptPodsRunning", ["instead"])[-1].split()[1:])
    answer.follow("UnmanagedPod")
    assert "quorum" in answer.follow("PodDisruptionBudget")

    answer = Answer(fleet, "tune", {a: "Draining", b: "EmptyDirData"})
    answer.follow("EmptyDirData")

    rollout.patch({"spec": {"drainConfig": {"timeout": "1s"}}})
    answer = Answer(fleet, "tune", {a: "DrainBlocked"}, failed=1)
    assert "slow" in answer.follow("DrainBlocked", ["look"])
    fleet.api.delete("Pod", "slow", "default", gracePeriodSeconds=0)
    answer.follow("DrainBlocked", ["fix"])
    rollout.wait_until_complete()


def test_a_failed_step_stops_a_rollout_and_holds_up_a_later_one(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    a.configure_agent(JOB_BACKOFF_LIMIT="0")
    a.set_flag("broken")
    fleet.api.create(policy("careful", failureThreshold=1, safetyLimit=100))
    rollout = fleet.roll_out("tune", gated_package(fleet, steps={"config": LOUD}),
                             deploymentPolicy="careful", priority=1)
    later = fleet.roll_out("later", {"tool": fleet.package("tool", {"config": ""})}, nodes=[b], priority=2)

    assert "tune has stopped" in plugin.run("status", "tune", "--wait", status=1).stderr
    answer = Answer(fleet, "tune", {a: "StepFailed", b: "RolloutStopped", c: "RolloutStopped"})
    assert r"| no \x1b[2Jdriver" in answer.text and "\033" not in answer.text
    assert answer.commands("RolloutStopped") == answer.commands("StepFailed", ["fix"])
    stop = rollout.wait_for_condition("RolloutStopped")
    assert stop["message"].endswith(answer.commands("RolloutStopped")[0])

    behind = Answer(fleet, "later", {b: "WaitingForEarlierResource"}, b, "--namespace", layout.NAMESPACE,
                    "--request-timeout", "20s")
    assert behind.commands("WaitingForEarlierResource") == [
        f"kubectl nodewright why tune {b} --request-timeout=20s --namespace={layout.NAMESPACE}"]
    assert f"RolloutStopped: {b}\n" in behind.follow("WaitingForEarlierResource")

    a.clear_flag("broken")
    answer.follow("RolloutStopped")
    plugin.run("status", "tune", "--wait")
    later.wait_until_complete()
    assert "driver" in answer.follow("StepFailed", ["look"])


def test_retry_takes_single_nodes_and_uncordons_one_that_is_not_selected(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    configure_agents([a, b], JOB_BACKOFF_LIMIT="0")
    for node in fleet.nodes:
        node.label({"pool": "gpu"})
    a.set_flag("broken")
    b.set_flag("broken")
    rollout = fleet.roll_out("tune", gated_package(fleet), interruptionBudget={"count": 2},
                             nodeSelectors={"matchLabels": {"pool": "gpu"}})
    exhausted = {a: "StepFailed", b: "StepFailed", c: "BudgetExhausted"}
    answer = Answer(fleet, "tune", exhausted, failed=2)

    assert plugin.data("retry", "tune", "--dry-run")["retriedNodes"] == sorted([a.name, b.name])
    assert plugin.run("retry", "tune", c, "--confirm").stdout == "Nothing to retry.\n"
    answer.follow("BudgetExhausted")
    for node in (a, b):
        node.wait_for_step("config", count=2)
    assert len(fleet.writes("nodewrights", "patch", "admin")) == 1
    Answer(fleet, "tune", exhausted, failed=2)

    a.clear_flag("broken")
    Answer(fleet, "tune", {a: "StepFailed"}, a).follow("StepFailed", ["fix"])
    Answer(fleet, "tune", {b: "StepFailed"})
    assert len(b.runs("config")) == 2

    b.label({"pool": None})
    Answer(fleet, "tune", {b: "NodeNotSelected"}).follow("NodeNotSelected")
    Answer(fleet, "tune", {})
    rollout.wait_until_complete()
    assert not b.is_cordoned() and len(b.runs("config")) == 2


def test_a_package_that_cannot_be_fetched(fleet):
    a, b, c = fleet.nodes
    tool = fleet.package("tool", {"config": 'test "$TOKEN $OTHER" = "secret kept"'}, env=[
        {"name": name, "valueFrom": {"secretKeyRef": {"name": "licence", "key": name.lower()}}}
        for name in ("TOKEN", "OTHER")])
    fleet.api.create({"apiVersion": "v1", "kind": "Secret", "stringData": {"other": "kept"},
                      "metadata": {"name": "licence", "namespace": layout.NAMESPACE}})
    sound = fleet.package("sound", {"config": ""})
    broken = fleet.package("sound-typo", {}, files={"config.json": "{"})
    rollouts = [
        fleet.roll_out("value", {"tool": tool}, nodes=[a]),
        fleet.roll_out("pull", {"sound": sound | {"image": sound["image"] + "-absent"}}, nodes=[b]),
        fleet.roll_out("invalid", {"sound": broken}, nodes=[c]),
    ]

    Answer(fleet, "value", {a: "ValueUnavailable"}).follow("ValueUnavailable", files={"token": "secret"})
    Answer(fleet, "pull", {b: "ImagePullFailed"}).follow("ImagePullFailed", edit="s/sound-absent/sound/")
    Answer(fleet, "invalid", {c: "InvalidPackage"}).follow("InvalidPackage", edit="s/sound-typo/sound/")
    for rollout in rollouts:
        rollout.wait_until_complete()


def test_a_host_that_does_not_reboot_or_report(fleet):
    inhibited, timed_out, silent = fleet.nodes
    inhibited.inhibit()
    timed_out.inhibit()
    silent.configure_agent(SILENCE_TIMEOUT="4s")
    hold(silent)
    rollouts = [
        fleet.roll_out("tune", reboot_package(fleet), nodes=[inhibited]),
        fleet.roll_out("brief", {"bare": fleet.package("bare", {"config": ""}, interrupt={"type": "reboot"},
                                                       stageTimeout="3s")}, nodes=[timed_out]),
        fleet.roll_out("quiet", gated_package(fleet, "held"), nodes=[silent]),
    ]
    silent.wait_for_step("config")
    silent.stop_agent()

    inhibition = Answer(fleet, "tune", {inhibited: "RebootInhibited"})
    assert "writing firmware" in inhibition.text
    inhibition.follow("RebootInhibited")

    answer = Answer(fleet, "quiet", {silent: "AgentSilent"})
    release(silent)
    answer.follow("AgentSilent")

    answer = Answer(fleet, "brief", {timed_out: "RebootFailed"}, failed=1)
    assert "flasher" in answer.follow("RebootFailed", ["look"])
    timed_out.sh("systemctl stop inhibitor")
    answer.follow("RebootFailed", ["fix"])

    for rollout in rollouts:
        rollout.wait_until_complete()
    inhibition.follow("RebootInhibited")
    assert inhibited.sh("systemctl is-system-running || :") != "stopping"
    assert_installed_with_one_reboot(inhibited)


def test_state_that_stands_in_the_way(fleet):
    edited, dependent, faulty = fleet.nodes
    drop_in = "/etc/systemd/system/nodewright-stage-.service.d/broken.conf"
    faulty.write(drop_in, "[Service]\nWorkingDirectory=/no/such/folder\n")
    faulty.sh("systemctl daemon-reload")
    base = fleet.package("base", {"config": "", "uninstall": ""}, uninstall={"enabled": True})
    uninstalled = base | {"uninstall": {"enabled": True, "apply": True}}
    tool = fleet.package("tool", {"config": ""}, dependsOn={"base": "1.0.0"})
    rollouts = [
        fleet.roll_out("edited", {"base": base}, nodes=[edited]),
        fleet.roll_out("dependent", {"base": uninstalled, "tool": tool}, nodes=[dependent]),
        fleet.roll_out("faulty", {"base": base}, nodes=[faulty]),
    ]

    answer = Answer(fleet, "faulty", {faulty: "AgentFault"})
    assert "nodewright-agent" in answer.follow("AgentFault")
    faulty.sh(f"rm {drop_in}; systemctl daemon-reload")

    Answer(fleet, "dependent", {dependent: "DependencyUninstalled"}).follow("DependencyUninstalled")

    wait_for("the node's keys", lambda: edited.status("edited"), lambda seen: seen == "complete")
    edited.patch({"metadata": {"annotations": {f"{PREFIX}nodeState_edited": "{"}}})
    Answer(fleet, "edited", {edited: "NodeStateMalformed"}).follow("NodeStateMalformed")
    wait_for("the annotation to be restored", lambda: edited.node_state("edited"))

    for rollout in rollouts:
        rollout.wait_until_complete()
    assert len(edited.runs("config")) == 1


def test_the_previous_operator_and_a_refused_write(fleet, node):
    # Every operator that is made with Kubebuilder has the first label.
    for name in ("skyhook-operator", "nodewright", "neighbour"):
        fleet.api.create({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": name, "namespace": layout.NAMESPACE, "labels": {
                "control-plane": "controller-manager", "app.kubernetes.io/part-of": name}},
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"nodeSelector": {"no": "node"}, "containers": [{"name": "main", "image": name}]}}}})
    fleet.run_pod("stage", node, **upstream.stage_pod("tune", "tool"))

    with taints_refused(fleet, node):
        with upstream.webhook(fleet.api, "skyhook-webhook", group="skyhook.nvidia.com", resource="skyhooks"):
            wait_for("the coordinator to see it", fleet.coordinator.log, lambda log: "skyhook-webhook" in log)
            rollout = fleet.roll_out("tune", {"tool": fleet.package("tool", {"config": ""})},
                                     runtimeRequired=True, autoTaintNewNodes=True)
            answer = Answer(fleet, "tune", {node: "PreviousOperator"})
            assert "skyhook-webhook" in answer.text and f"{layout.NAMESPACE}/stage" in answer.text
            answer.follow("PreviousOperator")
            assert [body["metadata"]["name"] for body in fleet.api.list("Deployment", layout.NAMESPACE)
                    if body["spec"]["replicas"]] == ["neighbour"]

            answer = Answer(fleet, "tune", {node: "WriteRefused"})
        assert "no taints here" in answer.text and "no-taints" in answer.follow("WriteRefused")
    rollout.wait_until_complete()


def test_nodes_wait_for_a_coordinator_and_are_judged_by_its_settings(fleet):
    a, b, _ = in_pick_order(fleet.nodes)
    options = ("--runtime-required-taint", "unfinished=true:NoSchedule")
    fleet.coordinator.stop()
    fleet.coordinator.start(*options)
    b.patch({"spec": {"taints": [{"key": "unfinished", "value": "true", "effect": "NoSchedule"}]}})
    hold(a)
    rollout = fleet.roll_out("tune", gated_package(fleet), nodes=[a, b], interruptionBudget={"count": 1})
    a.wait_for_step("config")
    Answer(fleet, "tune", {a: "Working", b: "WaitingForBatch"})

    fleet.coordinator.stop()
    answer = Answer(fleet, "tune", {a: "Working", b: "NoCoordinator"})
    assert f"No coordinator holds the Lease {layout.NAMESPACE}/" in answer.text
    answer.follow("NoCoordinator")

    release(a)
    wait_for(f"{a} to finish", a.report, lambda seen: seen["finished"])
    a.cut_off("api")
    fleet.api.patch("Node", a.name, {"status": {"nodeInfo": {"bootID": "another"}}}, subresource="status")
    fleet.coordinator.start(*options)
    answer = Answer(fleet, "tune", {a: "WaitingForNodeReady", b: "WaitingForBatch"})
    assert "another" in answer.follow("WaitingForNodeReady")
    a.reconnect()
    rollout.wait_until_complete()


def test_status_follows_a_rollout_that_needs_only_time(fleet):
    a, b, c = in_pick_order(fleet.nodes)
    hold(b)
    b.cut_off("registry")
    b.run("systemd-run", "--remain-after-exit", "--property=ExecStop=touch /root/stopping",
          "--property=ExecStop=sleep inf", "true")
    rollout = fleet.roll_out("tune", reboot_package(fleet, {"apply": "wait_while hold"}),
                             interruptionBudget={"count": 1}, priority=2)

    with plugin.start("status", "tune", "--wait") as waiter:
        try:
            Answer(fleet, "tune", {b: "PullingImage", c: "WaitingForBatch"})
            b.reconnect()
            board = wait_for("the stage to show", lambda: plugin.run("status", "tune").stdout,
                             lambda seen: "apply of tuning" in seen)
            assert re.fullmatch(
                r"tune: in progress, 1/3 nodes complete(, about \w+ left)?\n"
                r"  __default__  \[#{10}>{10}\.{10}\]  1/3, 1 in flight\n"
                r"Images\n  tuning  sha256:[0-9a-f]{64}\n"
                rf"In flight\n  {b} +\w+  apply of tuning 1\.0\.0 \(\w+\)\n"
                rf"Waiting\n  WaitingForBatch: {c}\n", board)
            assert plugin.data("status", "tune")["secondsLeft"] > 0

            # If reading the cluster uses up the timeout, one status is printed. So each try gets longer.
            timeouts = (f"--timeout={300 << tries}ms" for tries in itertools.count())
            drawn = wait_for("a board to be drawn over",
                             lambda: plugin.on_terminal("status", "tune", "--watch", next(timeouts)),
                             lambda seen: re.search(r"\033\[\d+A", seen))
            assert "\033[1mIn flight" in drawn and "gave up" in drawn
            assert "\033" not in plugin.on_terminal("status", "tune", env={"NO_COLOR": "1"})

            first = fleet.roll_out("first", {"tool": fleet.package("tool", {"config": ""})}, nodes=[b],
                                   priority=1)
            assert f"Working: {b}" in Answer(fleet, "first", {b: "NodeBusy"}).follow("NodeBusy")

            b.patch({"spec": {"taints": [{"key": "example.com/reserved", "effect": "NoSchedule"}]}})
            switch(rollout, "disable", True)
            wait_for(f"{b} to be told to stop", lambda: fleet.api.get("NodeAssignment", b.name),
                     lambda seen: seen["spec"]["grant"]["mode"] == "Finish")
            release(b)
            wait_for(f"{b} to stop", b.report, lambda seen: seen["finished"])
            switch(rollout, "disable", False)
            parked = Answer(fleet, "tune", {b: "TaintNotTolerable", c: "WaitingForPlace"})
            assert parked.commands("WaitingForPlace") == ["kubectl nodewright why tune"]
            b.patch({"spec": {"taints": None}})

            answer = Answer(fleet, "tune", {b: "Rebooting", c: "WaitingForBatch"})
            wait_for(f"{b} to shut down", lambda: b.exists("/root/stopping"))
            b.crash()
            assert answer.commands("WaitingForBatch")[0] in answer.text
            assert "needs only time" in answer.text
            answer.follow("WaitingForBatch")
            assert rollout.status()["status"] == "complete"
            log, errors = waiter.communicate(timeout=30)
        finally:
            waiter.kill()
    assert (waiter.returncode, errors) == (0, "")
    assert "\033" not in log and "tune: complete, 3/3 nodes complete" in log.split("\n\n")[-1]

    first.wait_until_complete()
    rollout.patch({"spec": {"interruptionBudget": {"count": 3},
                            "packages": {"tuning": {"configMap": {"motd": "new"}}}}})
    plugin.run("status", "tune", "--wait")
    assert [len(node.runs("config", "tuning")) for node in fleet.nodes] == [2, 2, 2]
